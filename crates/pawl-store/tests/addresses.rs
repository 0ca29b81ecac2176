//! The ways to reach PostgreSQL. They need it, PgBouncer and `openssl` installed, and run with `--include-ignored`.

use pawl_model::message::Change;
use pawl_store::{HeadRegistry, Place, Store, StoreError};
use pawl_testing::Postgres;

fn lead(address: &str) -> Store {
    let mut store = Store::open(&Place::Postgres(address.into())).unwrap();
    store.take_lead(&store.lease().unwrap(), "test", 0).unwrap().unwrap();
    store
}

/// Whether each address gets in, which must be as it is for `psql`.
fn assert_as_psql(server: &Postgres, cases: &[(&str, bool)]) {
    for (own, expected) in cases {
        let own = own.replace('~', &server.folder().display().to_string());
        let address = format!("dbname=postgres user=pawl hostaddr=127.0.0.1 port={} {own}", server.port());
        let opened = Store::open(&Place::Postgres(address.clone())).map(drop);
        assert_eq!(server.takes(&address), *expected, "psql: {own}");
        assert_eq!(opened.is_ok(), *expected, "{own}: {opened:?}");
    }
}

/// `make` leaves a certificate for `db.test` in `server.crt`, and its authority's in `root.crt`.
fn assert_verifies(make: &str, settings: &str) {
    let server = Postgres::start_on_tcp();
    server.sh(&format!(
        "set -e; new() {{ name=$1; cn=$2; shift 2; openssl req -new -nodes -keyout $name.key -subj /CN=$cn \"$@\"; }}
        new other db.test -x509 -out other.crt; {make}; cp server.crt server.key data
        printf 'ssl = on\\n{settings}\\n' >>data/postgresql.conf"
    ));
    server.control("restart");
    assert_as_psql(
        &server,
        &[
            ("sslmode=require", true),
            ("sslmode=require sslrootcert=~/missing", true),
            ("sslmode=require sslrootcert=~/other.crt", false),
            ("sslmode=prefer sslrootcert=~/other.crt", true),
            ("sslmode=verify-ca sslrootcert=~/missing", false),
            ("sslmode=verify-ca sslrootcert=~/other.crt", false),
            ("sslmode=verify-ca sslrootcert=~/root.crt host=wrong.test", true),
            ("sslmode=verify-full sslrootcert=~/root.crt host=wrong.test", false),
            ("sslmode=verify-full sslrootcert=~/other.crt host=db.test", false),
            ("sslmode=verify-full sslrootcert=~/root.crt host=db.test", true),
        ],
    );
}

const SELF_SIGNED: &str = "new server db.test -x509 -out server.crt; cp server.crt root.crt";
const SIGN: &str = "openssl x509 -req -CA root.crt -CAkey root.key -CAcreateserial";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_self_signed_certificate_is_judged_as_by_psql() {
    assert_verifies(SELF_SIGNED, "");
    assert_verifies(SELF_SIGNED, r"ssl_max_protocol_version = \047TLSv1.2\047");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_issued_certificate_is_judged_as_by_psql() {
    let root = "new root root -x509 -out root.crt; new other root -x509 -out other.crt";
    assert_verifies(&format!("{root}; new server db.test | {SIGN} -out server.crt"), "");
    let names = "echo 'subjectAltName=DNS:db.test' >names";
    assert_verifies(&format!("{root}; {names}; new server wrong.test | {SIGN} -extfile names -out server.crt"), "");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn passwords_and_client_certificates_work_as_for_psql() {
    let server = Postgres::start_on_tcp();
    assert_as_psql(&server, &[("", true), ("sslmode=require", false), ("sslmode=maybe", false), ("colour=red", false)]);
    server.query("CREATE ROLE certified SUPERUSER LOGIN; SET password_encryption = 'scram-sha-256'; ALTER ROLE pawl PASSWORD 'a:b'");
    server.sh(&format!(
        r"set -e; umask 077; openssl req -new -nodes -x509 -subj /CN=root -keyout root.key -out root.crt
        openssl req -new -nodes -subj /CN=certified -keyout own.key | {SIGN} -out own.crt
        cp root.crt data/server.crt; cp root.key data/server.key; printf '%s\n' '*:*:*:pawl:a\:b' >passwords
        printf 'ssl = on\nssl_ca_file = \047server.crt\047\n' >>data/postgresql.conf
        printf 'local all all trust\nhostssl all certified all cert\nhostssl all pawl all scram-sha-256\n' >data/pg_hba.conf"
    ));
    server.control("restart");
    assert_as_psql(
        &server,
        &[
            ("password=a:b", true),
            ("password=a:b sslmode=allow", true),
            ("password=a:b sslmode=disable", false),
            ("password=a:b channel_binding=require", true),
            ("password=wrong passfile=~/passwords", false),
            ("passfile=~/passwords", true),
            ("user=certified", false),
            ("user=certified sslcert=~/own.crt sslkey=~/own.key", true),
        ],
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_schema_that_was_made_beforehand_needs_no_other_right() {
    let server = Postgres::start();
    server.query("CREATE ROLE modest LOGIN; CREATE SCHEMA pawl AUTHORIZATION modest");
    lead(&format!("{}&user=modest", server.address())).commit(&[Change::NextNumber(5)], &[], &[]).unwrap();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_idle_connection_outlasts_the_timeout_of_the_site() {
    let server = Postgres::start();
    server.query("ALTER ROLE pawl SET idle_session_timeout = '1s'");
    let mut store = lead(&server.address());
    let is_idle = "SELECT count(*) FROM pg_stat_activity \
        WHERE application_name LIKE 'pawl leader%' AND state_change > now() - interval '2s'";
    while server.query(is_idle) != "0" {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    store.commit(&[Change::NextNumber(5)], &[], &[]).unwrap();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn connections_share_one_session_of_a_pooler_and_leave_nothing_in_it() {
    let server = Postgres::start();
    let pooler = server.start_pooler();
    let mut old = lead(&pooler.address);
    old.commit(&[Change::NextNumber(5)], &[], &[]).unwrap();
    let mut new = lead(&pooler.address);
    HeadRegistry::open(&Place::Postgres(pooler.address.clone())).unwrap().renew(new.lease().unwrap().epoch).unwrap();
    assert!(matches!(old.commit(&[Change::NextNumber(6)], &[], &[]), Err(StoreError::Deposed)));
    new.commit(&[Change::NextNumber(7)], &[], &[]).unwrap();
    assert_eq!(old.next_number().unwrap(), 7);
    let left = "SELECT current_setting('enable_seqscan'), count(*) FROM pg_prepared_statements";
    assert_eq!(server.query_at(&pooler.address, left), "on|0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_direct_connection_keeps_its_session() {
    let server = Postgres::start_on_tcp();
    for address in [server.address(), format!("postgresql://pawl@127.0.0.1:{}/postgres", server.port())] {
        let store = lead(&address);
        let label = format!("pawl leader {}", store.lease().unwrap().epoch);
        assert_eq!(
            server.query(&format!("SELECT count(*) FROM pg_stat_activity WHERE application_name = '{label}'")),
            "1"
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_address_of_the_first_release_still_refuses_an_unknown_certificate() {
    let server = Postgres::start_on_tcp();
    server.sh("openssl req -new -nodes -x509 -subj /CN=db.test -keyout data/server.key -out data/server.crt");
    server.sh("echo 'ssl = on' >>data/postgresql.conf");
    server.control("restart");
    let address = format!("dbname=postgres user=pawl host=db.test hostaddr=127.0.0.1 port={}", server.port());
    lead(&address);
    let refusal = Store::open(&Place::postgres_from_1(&address)).err().unwrap();
    assert!(refusal.to_string().contains("certificate"), "{refusal}");
    Store::open(&Place::postgres_from_1(&address.replace("db.test", "localhost"))).unwrap();
}
