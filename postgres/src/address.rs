//! Where a database is and how to sign in, in [libpq's parameters][docs].
//!
//! [docs]: https://www.postgresql.org/docs/current/libpq-connect.html#LIBPQ-PARAMKEYWORDS

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use lakewright_core::{Error, Result};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use tokio_postgres::Config;
use url::{Host, Url};

pub type Variables = BTreeMap<String, String>;

/// The parameters that the environment gives where the URL does not.
const VARIABLES: [(&str, &str); 12] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("user", "PGUSER"),
    ("dbname", "PGDATABASE"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];
const DEFAULTS: [(&str, &str); 5] = [
    ("host", "localhost"),
    ("port", "5432"),
    ("application_name", "lakewright"),
    ("connect_timeout", "10"),
    ("keepalives_idle", "30"),
];
/// The client library knows nothing of these.
const OWN_PARAMETERS: [&str; 5] = ["passfile", "sslmode", "sslrootcert", "sslcert", "sslkey"];

/// It holds no password, so it may be stored and shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Address(BTreeMap<String, String>);

impl Address {
    /// Also gives the URL's password. No error quotes the URL.
    pub fn parse(url: &str, variables: &Variables) -> Result<(Self, Option<String>)> {
        let url =
            Url::parse(url).ok().filter(|url| ["postgres", "postgresql"].contains(&url.scheme()));
        let url = url.filter(|url| url.fragment().is_none() && !url.path().contains('@'));
        let url = url.ok_or_else(|| {
            Error::usage("the database's URL cannot be read").with_remedy(
                "write postgres://USER@HOST:PORT/DATABASE, and percent-encode any of @/?#% in a name or a password",
            )
        })?;
        let host = url.host().map(|host| match host {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        });
        let port = url.port().map(|port| port.to_string());
        let parts = [
            ("host", host.as_deref().unwrap_or_default()),
            ("port", port.as_deref().unwrap_or_default()),
            ("user", url.username()),
            ("password", url.password().unwrap_or_default()),
            ("dbname", url.path().trim_start_matches('/')),
        ];
        // Unlike in a form, `+` stands for itself.
        let query = url.query().unwrap_or_default().split('&').filter_map(|it| it.split_once('='));
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let given = parts.into_iter().chain(query).map(|(name, value)| (name, decoded(value)));
        let inherited =
            VARIABLES.iter().filter_map(|(name, it)| Some((*name, variables.get(*it)?.clone())));
        let user = variables.get("USER").map(|user| ("user", user.clone()));
        let all = DEFAULTS.map(|(name, value)| (name, value.to_owned())).into_iter().chain(user);
        let all = all.chain(inherited).chain(given).filter(|(_, value)| !value.is_empty());
        let mut address = Self(BTreeMap::new());
        all.for_each(|(name, value)| _ = address.0.insert(name.to_owned(), value));
        let password = address.0.remove("password");
        address.config()?;
        Ok((address, password))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The host, the port, the database and the user.
    pub fn parts(&self) -> [&str; 4] {
        let [host, port, user] =
            ["host", "port", "user"].map(|it| self.get(it).unwrap_or_default());
        [host, port, self.get("dbname").unwrap_or(user), user]
    }

    /// The file that a parameter names, or else the one of this name in the home folder.
    pub fn file(&self, parameter: &str, in_home: &str, variables: &Variables) -> Option<PathBuf> {
        let default = || Some(PathBuf::from(variables.get("HOME")?).join(in_home));
        self.get(parameter).map(PathBuf::from).or_else(default)
    }

    pub fn config(&self) -> Result<Config> {
        let known = self.0.iter().filter(|(name, _)| !OWN_PARAMETERS.contains(&name.as_str()));
        let escaped = |value: &str| value.replace('\\', r"\\").replace('\'', r"\'");
        let text: String =
            known.map(|(name, value)| format!("{name}='{}' ", escaped(value))).collect();
        text.parse().map_err(|cause: tokio_postgres::Error| {
            let cause = std::error::Error::source(&cause).map(ToString::to_string);
            Error::usage(format!(
                "the database's URL has a bad parameter: {}",
                cause.unwrap_or_default()
            ))
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [host, port, database, user] = self.parts();
        write!(f, "postgres://{user}@{host}:{port}/{database}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_outranks_the_environment_and_its_password_is_kept_apart() {
        let variables = [("PGHOST", "other"), ("PGPORT", "6543"), ("PGSSLMODE", "require")];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        for url in
            ["postgres://a%40b:p+%2F@db/shop", "postgresql://db/shop?user=a@b&password=p+%2F"]
        {
            let (address, password) = Address::parse(url, &variables).unwrap();
            assert_eq!(address.to_string(), "postgres://a@b@db:6543/shop");
            assert_eq!(
                (address.get("sslmode"), password.as_deref()),
                (Some("require"), Some("p+/"))
            );
            assert!(!format!("{address:?}").contains("p+"));
        }
    }

    #[test]
    fn no_refusal_quotes_a_password() {
        for url in [
            "postgres://u:12/hush@db/x",
            "postgres://u:1#hush@db",
            "mysql://u:hush@db",
            "postgres://u:hush@db?x=1",
        ] {
            let error = Address::parse(url, &Variables::new()).unwrap_err();
            assert!(!error.to_string().contains("hush"), "{error}");
        }
    }
}
