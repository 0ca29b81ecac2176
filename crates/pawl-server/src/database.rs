//! Which database a home uses, and whether it is fit to serve from.

pub(crate) mod disk_space;
pub(crate) mod high_water;
pub(crate) mod history;
pub(crate) mod lease;
pub mod maintenance;
pub mod restore;
pub mod site_files;

pub use disk_space::check_room;

use anyhow::Context;
use high_water::{ADVICE_IF_STALE, HighWaterMark};
use pawl_host::home::{Home, read_secret, replace_file, sync_folder_of};
use pawl_host::outage::Outage;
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

/// The first line of `server_priv/database` if the address after it has libpq's meaning. Pawl 0.1.0 wrote only the address.
const SETTING_HEADING: &str = "# format 2";

fn read_setting(home: &Home) -> anyhow::Result<Option<String>> {
    let Some(bytes) = read_secret(&home.database_setting())? else { return Ok(None) };
    Ok(Some(String::from_utf8(bytes)?.trim_start_matches('\u{feff}').trim().into()))
}

pub fn place(home: &Home) -> anyhow::Result<Place> {
    let read = || {
        let Some(setting) = read_setting(home)? else { return Ok(Place::File(home.database())) };
        if let Some(text) = setting.strip_prefix(SETTING_HEADING) {
            return parse(home, text);
        }
        match parse(home, &setting)? {
            Place::Postgres(address) => Ok(Place::postgres_from_1(&address)),
            file => Ok(file),
        }
    };
    read().with_context(|| format!("cannot use {}", home.database_setting().display()))
}

/// `sqlite`, or the address of a PostgreSQL database as it would be typed for `psql`.
pub fn named(home: &Home, text: &str) -> anyhow::Result<Place> {
    // A script that gives the same address at every start must not change what Pawl 0.1.0 made of it.
    if read_setting(home).is_ok_and(|setting| setting.as_deref() == Some(text.trim())) {
        return place(home);
    }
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
    // Whatever stopped the last server no longer holds.
    Outage::clear(home);
    let path = home.database_setting();
    let written = match place {
        Place::Postgres(_) if self::place(home).is_ok_and(|own| own == *place) => Ok(()),
        Place::Postgres(address) => replace_file(&path, format!("{SETTING_HEADING}\n{address}\n").as_bytes(), 0o600),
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
    if let Some(reached) = store.note::<u64>(Note::Stale)? {
        let next = store.next_number()?;
        let lost = if next < reached { format!("jobs {next} to {}", reached - 1) } else { "changes".into() };
        anyhow::bail!(UnusableDatabase(format!("it lacks {lost}, which a head has acknowledged. {ADVICE_IF_STALE}")));
    }
    Ok(())
}

/// If a shared database is behind this home's mark, notes that in it. The other heads may have seen less, and would serve
/// from it.
pub(crate) fn note_if_stale(home: &Home, place: &Place) -> anyhow::Result<()> {
    let mark = HighWaterMark::read(home)?;
    let Some(found) = open_if_in_use(place)? else { return Ok(()) };
    let noted = found.note::<u64>(Note::Stale)?;
    if noted >= Some(mark.reached) || moved_to(&found, place)?.is_some() || !mark.is_ahead_of(&found)? {
        return Ok(());
    }
    let mut store = Store::open(place)?;
    lease::take_lead_or_fail(&mut store, place, &mark.id, mark.epoch)?;
    store.put_note(Note::Stale, Some(&mark.reached))?;
    Ok(store.resign()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_address_keeps_the_meaning_that_it_was_stored_with() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home(folder.path().into());
        std::fs::create_dir(home.private()).unwrap();
        let typed = "postgresql://pawl:ab/cd@db/pawl?sslmode=prefer";
        replace_file(&home.database_setting(), format!("{typed}\n").as_bytes(), 0o600).unwrap();
        let meant = Place::Postgres(
            "dbname='pawl' host='db' password='ab/cd' port='5432' sslcertmode='disable' sslmode='verify-full' \
             sslrootcert='system' user='pawl'"
                .into(),
        );
        assert!(place(&home).unwrap() == meant);
        set(&home, &meant).unwrap();
        assert!(named(&home, typed).unwrap() == meant);

        let new = Place::Postgres("postgresql://pawl@db/pawl?sslmode=prefer".into());
        set(&home, &new).unwrap();
        assert!(place(&home).unwrap() == new);
    }
}
