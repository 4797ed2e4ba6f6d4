//! Our stores, as the `iceberg` crate wants them: by whole URLs, and for reading only.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use iceberg::io::{
    FileMetadata, FileRead, FileWrite, InputFile, OutputFile, Storage, StorageConfig,
    StorageFactory,
};
use iceberg::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::reading::Calls;
use crate::storage::{self, StoreOptions};

/// The library asks that it can be serialized, and never does so while it scans.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReadOnlyStores {
    #[serde(skip)]
    options: StoreOptions,
    #[serde(skip)]
    calls: Calls,
    /// By the URL of a bucket or container, so that each is signed in to once.
    #[serde(skip)]
    opened: Arc<Mutex<HashMap<String, storage::Storage>>>,
}

#[derive(Clone)]
struct Object {
    storage: storage::Storage,
    path: String,
    calls: Calls,
}

impl ReadOnlyStores {
    pub fn new(options: &StoreOptions, calls: Calls) -> Self {
        Self { options: options.clone(), calls, opened: Arc::default() }
    }

    async fn object(&self, url: &str) -> Result<Object> {
        let (stores, url) = (self.clone(), url.to_owned());
        self.calls.blocking(move || stores.find(&url)).await.map_err(failed)
    }

    fn find(&self, url: &str) -> crate::Result<Object> {
        // Hadoop spells a local path `file:/data`.
        let url =
            url.strip_prefix("file:").map_or(url, |path| path.strip_prefix("//").unwrap_or(path));
        let remote = url.split_once("://").and_then(|(_, rest)| rest.split_once('/'));
        let Some((_, path)) = remote else {
            let (storage, path) = storage::open_object(url, &self.options)?;
            return Ok(Object { storage, path, calls: self.calls.clone() });
        };
        let root = &url[..url.len() - path.len()];
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        let storage = match opened.get(root) {
            Some(storage) => storage.clone(),
            None => storage::open(root, &self.options)?,
        };
        opened.insert(root.to_owned(), storage.clone());
        Ok(Object { storage, path: path.to_owned(), calls: self.calls.clone() })
    }

    async fn size_bytes(&self, url: &str) -> Result<Option<u64>> {
        let Object { storage, path, .. } = self.object(url).await?;
        Ok(self
            .calls
            .blocking(move || storage.head(&path))
            .await
            .map_err(failed)?
            .map(|it| it.size_bytes))
    }
}

#[typetag::serde]
impl StorageFactory for ReadOnlyStores {
    fn build(&self, _: &StorageConfig) -> Result<Arc<dyn Storage>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
#[typetag::serde]
impl Storage for ReadOnlyStores {
    async fn exists(&self, url: &str) -> Result<bool> {
        Ok(self.size_bytes(url).await?.is_some())
    }

    async fn metadata(&self, url: &str) -> Result<FileMetadata> {
        Ok(FileMetadata { size: self.size_bytes(url).await?.ok_or_else(|| missing(url))? })
    }

    async fn read(&self, url: &str) -> Result<Bytes> {
        let Object { storage, path, .. } = self.object(url).await?;
        let found = self.calls.blocking(move || storage.get(&path)).await.map_err(failed)?;
        Ok(found.ok_or_else(|| missing(url))?.0)
    }

    async fn reader(&self, url: &str) -> Result<Box<dyn FileRead>> {
        Ok(Box::new(self.object(url).await?))
    }

    fn new_input(&self, url: &str) -> Result<InputFile> {
        Ok(InputFile::new(Arc::new(self.clone()), url.to_owned()))
    }

    async fn write(&self, _: &str, _: Bytes) -> Result<()> {
        Err(not_offered())
    }

    async fn writer(&self, _: &str) -> Result<Box<dyn FileWrite>> {
        Err(not_offered())
    }

    async fn delete(&self, _: &str) -> Result<()> {
        Err(not_offered())
    }

    async fn delete_prefix(&self, _: &str) -> Result<()> {
        Err(not_offered())
    }

    async fn delete_stream(&self, _: BoxStream<'static, String>) -> Result<()> {
        Err(not_offered())
    }

    fn new_output(&self, _: &str) -> Result<OutputFile> {
        Err(not_offered())
    }
}

#[async_trait]
impl FileRead for Object {
    async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let Self { storage, path, .. } = self.clone();
        let parts = self
            .calls
            .blocking(move || storage.read_ranges(&path, &[range]))
            .await
            .map_err(failed)?;
        Ok(parts.into_iter().next().unwrap_or_default())
    }
}

impl fmt::Debug for ReadOnlyStores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the source table's stores")
    }
}

fn failed(cause: crate::Error) -> Error {
    Error::new(ErrorKind::Unexpected, cause.to_string())
}

fn missing(url: &str) -> Error {
    Error::new(ErrorKind::DataInvalid, format!("{url} does not exist"))
}

fn not_offered() -> Error {
    Error::new(ErrorKind::FeatureUnsupported, "a source table is only read")
}
