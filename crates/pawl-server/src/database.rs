//! Which database a home uses, and whether it is fit to serve from.

pub(crate) mod disk_space;
pub(crate) mod high_water;
pub(crate) mod history;
pub(crate) mod lease;
pub mod maintenance;
pub mod restore;

pub use disk_space::check_room;

use anyhow::Context;
use high_water::HighWaterMark;
use pawl_host::home::{Home, read_secret, replace_file, sync_folder_of};
use pawl_store::{Note, Place, Store, StoreError};
use pawl_wire::keys::SecretKey;

/// The database cannot be served from until a person mends it, so trying again is of no use.
#[derive(Debug)]
pub(crate) struct UnusableDatabase(pub String);

impl std::fmt::Display for UnusableDatabase {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UnusableDatabase {}

pub(crate) fn is_permanent(error: &anyhow::Error) -> bool {
    use StoreError::{Damaged, Foreign, Newer};
    error.chain().any(|cause| {
        cause.is::<UnusableDatabase>() || matches!(cause.downcast_ref(), Some(Damaged(_) | Foreign | Newer(_)))
    })
}

/// Whether the database is the cause.
pub(crate) fn is_outage(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<UnusableDatabase>() || cause.is::<StoreError>())
}

pub fn place(home: &Home) -> anyhow::Result<Place> {
    let unreadable = || format!("cannot use {}", home.database_setting().display());
    let Some(setting) = read_secret(&home.database_setting()).with_context(unreadable)? else {
        return Ok(Place::File(home.database()));
    };
    let text = String::from_utf8(setting).with_context(unreadable)?;
    parse(home, text.trim_start_matches('\u{feff}')).with_context(unreadable)
}

/// `sqlite`, or the address of a PostgreSQL database as it would be typed for `psql`.
pub fn named(home: &Home, text: &str) -> anyhow::Result<Place> {
    match parse(home, text)? {
        Place::Postgres(address) => Ok(Place::postgres_as_typed(&address)?),
        file => Ok(file),
    }
}

fn parse(home: &Home, text: &str) -> anyhow::Result<Place> {
    match text.trim() {
        "sqlite" => Ok(Place::File(home.database())),
        address if address.contains("://") || address.contains('=') => Ok(Place::Postgres(address.into())),
        _ => anyhow::bail!("a database is `sqlite` or an address such as postgresql://pawl:PASSWORD@HOST/pawl"),
    }
}

pub(crate) fn set(home: &Home, place: &Place) -> anyhow::Result<()> {
    let path = home.database_setting();
    let written = match place {
        Place::Postgres(address) => replace_file(&path, format!("{address}\n").as_bytes(), 0o600),
        Place::File(_) if path.exists() => std::fs::remove_file(&path).and_then(|()| sync_folder_of(&path)),
        Place::File(_) => Ok(()),
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Opens a database to read, and creates or changes nothing. None if it holds no cluster.
pub(crate) fn open_if_in_use(place: &Place) -> Result<Option<Store>, StoreError> {
    if matches!(place, Place::File(path) if !path.exists()) {
        return Ok(None);
    }
    match Store::open_to_read(place) {
        Err(StoreError::Empty) => Ok(None),
        Err(error) => Err(error),
        Ok(store) => Ok((store.next_number()? > 0).then_some(store)),
    }
}

pub(crate) fn authority(store: &Store) -> anyhow::Result<Option<SecretKey>> {
    let der: Option<serde_bytes::ByteBuf> = store.note(Note::Authority)?;
    Ok(der.map(|der| SecretKey::from_der(&der)).transpose()?)
}

pub(crate) fn unusable(place: &Place) -> String {
    format!("cannot use the database {place}")
}

/// Where the cluster has gone from this database. A move that was cut short and then undone names the database itself.
pub(crate) fn moved_to(store: &Store, place: &Place) -> Result<Option<String>, StoreError> {
    Ok(store.note::<String>(Note::Moved)?.filter(|other| *other != place.to_string()))
}

/// Opens a database to serve from, unless that would lose or repeat what this home has seen.
pub(crate) fn open(place: &Place, high_water: &HighWaterMark) -> anyhow::Result<Store> {
    let check = || {
        let found = open_if_in_use(place)?;
        if let Some(store) = &found {
            store.inspect()?;
            require_current(store, place)?;
        }
        high_water.confirm(found.as_ref())?;
        anyhow::Ok(Store::open(place)?)
    };
    let advise = |error: anyhow::Error| match error.downcast_ref() {
        Some(StoreError::Damaged(_)) => {
            UnusableDatabase(format!("{error}. It is left as it is; `pawl restore` puts a backup in its place")).into()
        }
        _ => error,
    };
    check().map_err(advise).with_context(|| unusable(place))
}

/// Fails if the home's server could not use its database now. It changes nothing, and the server may be running.
pub fn check(home: &Home) -> anyhow::Result<()> {
    let place = place(home)?;
    // The mark comes first, since a running server moves both on.
    let high_water = HighWaterMark::read_beside_server(home)?;
    let check = || {
        let found = open_if_in_use(&place)?;
        if let Some(store) = &found {
            require_current(store, &place)?;
        }
        high_water.confirm(found.as_ref())
    };
    check().with_context(|| unusable(&place))
}

pub(crate) fn require_current(store: &Store, place: &Place) -> anyhow::Result<()> {
    if let Some(other) = moved_to(store, place)? {
        anyhow::bail!(UnusableDatabase(format!(
            "the cluster has moved from it to {other}; `pawl database` names or finishes the move"
        )));
    }
    if store.note::<i64>(Note::Taken)?.is_some() {
        anyhow::bail!(UnusableDatabase(
            "it is a backup, which would repeat job numbers; `pawl restore` puts one in place safely".into()
        ));
    }
    Ok(())
}
