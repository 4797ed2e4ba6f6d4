//! Finds a password where libpq does, or in a secret.

use std::os::unix::fs::PermissionsExt;

use lakewright_core::storage::StoreOptions;
use lakewright_core::{Result, secrets};

use crate::address::Address;

/// For a URL that has none.
pub fn find(
    address: &Address,
    secret: Option<&str>,
    options: &StoreOptions,
) -> Result<Option<String>> {
    if let Some(reference) = secret {
        secrets::check_reference(reference)?;
        return Ok(Some(secrets::resolve(reference, options)?.text()?.to_owned()));
    }
    let in_file = || {
        let path = address.file("passfile", ".pgpass", &options.variables)?;
        // libpq passes over a file that others may read.
        path.metadata().ok().filter(|found| found.permissions().mode() & 0o077 == 0)?;
        look_up(&std::fs::read_to_string(path).ok()?, address.parts())
    };
    Ok(options.variables.get("PGPASSWORD").cloned().or_else(in_file))
}

/// Each line is `host:port:database:user:password`, and the first that matches counts.
fn look_up(file: &str, [host, port, database, user]: [&str; 4]) -> Option<String> {
    let wanted = [if host.starts_with('/') { "localhost" } else { host }, port, database, user];
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let fields = split(line);
        let matches =
            fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(wanted.len()).filter(|_| matches)
    })
}

fn split(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or(character)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        let file = "#db:*:*:*:comment\ndb:5432:other:*:no\ndb:*:shop:reader:a\\:b\\\\\n*:*:*:*:any";
        assert_eq!(super::look_up(file, ["db", "5432", "shop", "reader"]).unwrap(), "a:b\\");
        assert_eq!(super::look_up(file, ["db", "5432", "shop", "writer"]).unwrap(), "any");
    }
}
