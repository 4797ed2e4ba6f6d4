//! One of our stores, as Delta's kernel wants it: for reading only.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use super::reading::Calls;
use crate::storage::{ObjectInfo, Storage};

pub struct ReadOnlyStore {
    storage: Storage,
    calls: Calls,
    /// A data file is read in many ranges, and never changes.
    seen: Mutex<HashMap<Path, ObjectMeta>>,
}

impl ReadOnlyStore {
    pub fn new(storage: Storage, calls: Calls) -> Self {
        Self { storage, calls, seen: Mutex::default() }
    }

    async fn meta(&self, location: &Path) -> Result<ObjectMeta> {
        let seen = || self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let known = seen().get(location).cloned();
        if let Some(meta) = known {
            return Ok(meta);
        }
        let (storage, path) = (self.storage.clone(), location.to_string());
        let object = self.calls.blocking(move || storage.head(&path)).await.map_err(failed)?;
        let missing =
            || Error::NotFound { path: location.to_string(), source: "it is gone".into() };
        let meta = described(object.ok_or_else(missing)?)?;
        seen().insert(location.clone(), meta.clone());
        Ok(meta)
    }
}

#[async_trait]
impl ObjectStore for ReadOnlyStore {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let meta = self.meta(location).await?;
        let range = match options.range {
            _ if options.head => 0..0,
            Some(range) => range.as_range(meta.size).map_err(failed)?,
            None => 0..meta.size,
        };
        let (storage, path) = (self.storage.clone(), location.to_string());
        let ranges = Vec::from_iter(Some(range.clone()).filter(|range| !range.is_empty()));
        let parts = self
            .calls
            .blocking(move || storage.read_ranges(&path, &ranges))
            .await
            .map_err(failed)?;
        let payload = GetResultPayload::Stream(stream::iter(parts).map(Ok).boxed());
        Ok(GetResult { payload, meta, range, attributes: Default::default() })
    }

    /// In order, since the kernel relies on that.
    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (storage, folder) =
            (self.storage.clone(), prefix.map(Path::to_string).unwrap_or_default());
        let calls = self.calls.clone();
        let listing = async move {
            let mut objects =
                calls.blocking(move || storage.list(&folder)).await.map_err(failed)?.objects;
            objects.sort_by(|a, b| a.path.cmp(&b.path));
            Ok::<_, Error>(stream::iter(objects).map(described))
        };
        stream::once(listing).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        Err(not_offered())
    }

    async fn put_opts(&self, _: &Path, _: PutPayload, _: PutOptions) -> Result<PutResult> {
        Err(not_offered())
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        Err(not_offered())
    }

    fn delete_stream(
        &self,
        _: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        stream::iter([Err(not_offered())]).boxed()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        Err(not_offered())
    }
}

impl fmt::Display for ReadOnlyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the source table's store")
    }
}

impl fmt::Debug for ReadOnlyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn described(object: ObjectInfo) -> Result<ObjectMeta> {
    let ObjectInfo { path, size_bytes: size, modified: last_modified, .. } = object;
    Ok(ObjectMeta { location: Path::parse(path)?, last_modified, size, e_tag: None, version: None })
}

fn failed(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Generic { store: "source", source: Box::new(cause) }
}

fn not_offered() -> Error {
    Error::NotSupported { source: "a source table is only read".into() }
}
