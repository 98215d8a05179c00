//! The `pg` backend: a row for each state, locked by an advisory lock on the row's id.

mod connection;
mod settings;
mod transport;

use terrane_http::{Arguments, optional};
use terrane_schema::Block;
use terrane_value::Type;

pub use self::connection::ServerError;
use self::connection::{Connection, Row};
use self::settings::Settings;
use crate::remote::{PutResult, RemoteClient, Result, VersionedObject, empty_state, failed};
use crate::{LockInfo, StoreError};

/// Terraform and OpenTofu take the advisory lock -1 while a row does not exist, and hold it until they exit.
const CREATION_LOCK_IS_FREE: &str = "pg_try_advisory_xact_lock_shared(-1)";
const UNDEFINED_TABLE: &str = "42P01";

pub fn schema() -> Block {
    let flags = optional(Type::Bool, "skip_schema_creation skip_table_creation skip_index_creation");
    Block::of_attributes(optional(Type::String, "conn_str schema_name table_name index_name").chain(flags))
}

struct Pg {
    settings: Settings,
    /// Quoted, with its schema.
    table: String,
    /// The statements that create the schema, sequence, table and index.
    creation_statements: Vec<String>,
    connection: Option<Connection>,
    lock: Option<AdvisoryLock>,
}

struct AdvisoryLock {
    id: String,
    row: Vec<u8>,
}

fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn open(arguments: Arguments) -> Result<Box<dyn RemoteClient>> {
    let variable = |name: &str| format!("PG_{}", name.to_uppercase());
    let text = |name, default: &str| arguments.text(name, &[&variable(name)]).unwrap_or(default.into());
    let schema = quote_identifier(&text("schema_name", "terraform_remote_state"));
    let table = format!("{schema}.{}", quote_identifier(&text("table_name", "states")));
    let index = quote_identifier(&text("index_name", "states_by_name"));
    let id = "id bigint NOT NULL DEFAULT nextval('public.global_states_id_seq') PRIMARY KEY";
    let mut creation_statements = Vec::new();
    for (skip, statement) in [
        ("skip_schema_creation", format!("CREATE SCHEMA {schema}")),
        ("skip_table_creation", "CREATE SEQUENCE public.global_states_id_seq AS bigint".into()),
        ("skip_table_creation", format!("CREATE TABLE {table} ({id}, name text UNIQUE, data text)")),
        ("skip_index_creation", format!("CREATE UNIQUE INDEX {index} ON {table} (name)")),
    ] {
        creation_statements.extend((!arguments.flag(skip, &[&variable(skip)])?).then_some(statement));
    }
    let settings = Settings::new(&text("conn_str", ""), arguments.environment.clone())?;
    Ok(Box::new(Pg { settings, table, creation_statements, connection: None, lock: None }))
}

fn decode_text(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).into()
}

impl Pg {
    /// An advisory lock ends with its connection, so a new connection first reacquires it.
    fn connect(&self) -> Result<Connection> {
        let mut connection = Connection::open(&self.settings)?;
        if let Some(lock) = &self.lock
            && connection.run("SELECT 1 WHERE pg_try_advisory_lock($1::bigint)", &[&lock.row])??.is_empty()
        {
            return Err(StoreError::Unavailable(
                "the connection was lost, and another process now holds the lock".into(),
            ));
        }
        Ok(connection)
    }

    fn try_run(&mut self, statement: &str, parameters: &[&[u8]]) -> Result<std::result::Result<Vec<Row>, ServerError>> {
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        let result = connection.run(statement, parameters)?;
        self.connection = Some(connection);
        Ok(result)
    }

    /// Replaces `{table}` in `statement` with the table name, and creates the table if it is missing.
    fn run(&mut self, statement: &str, parameters: &[&[u8]]) -> Result<Vec<Row>> {
        let statement = statement.replace("{table}", &self.table);
        match self.try_run(&statement, parameters)? {
            Err(error) if error.code == UNDEFINED_TABLE => {}
            result => return Ok(result?),
        }
        // A statement may fail because the object exists, or because the user may not create it.
        let mut causes = Vec::new();
        for statement in self.creation_statements.clone() {
            causes.extend(self.try_run(&statement, &[])?.err().filter(|error| !error.code.starts_with("42P0")));
        }
        self.try_run(&statement, parameters)?.map_err(|error| causes.into_iter().next().unwrap_or(error).into())
    }
}

impl RemoteClient for Pg {
    fn location(&self, workspace: &str) -> String {
        let (host, port, database) = (self.settings.host(), self.settings.port(), self.settings.database());
        format!("postgres://{host}:{port}/{database} (row \"{workspace}\" of {})", self.table)
    }

    fn get(&mut self, workspace: &str) -> Result<Option<VersionedObject>> {
        let row = self.run("SELECT xmin, data FROM {table} WHERE name = $1", &[workspace.as_bytes()])?.pop();
        let cells = row
            .map(<[Vec<u8>; 2]>::try_from)
            .transpose()
            .map_err(|_| failed("the query result does not have the two expected columns"))?;
        Ok(cells.map(|[version, bytes]| VersionedObject { version: decode_text(&version), bytes }))
    }

    fn put(&mut self, workspace: &str, state: &[u8], expected: Option<&str>) -> Result<PutResult> {
        const INSERT: &str = "INSERT INTO {table} (name, data) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING xmin";
        const UPDATE: &str = "UPDATE {table} SET data = $2 WHERE name = $1 AND xmin::text = $3 RETURNING xmin";
        let rows = match expected {
            None => self.run(INSERT, &[workspace.as_bytes(), state])?,
            Some(version) => self.run(UPDATE, &[workspace.as_bytes(), state, version.as_bytes()])?,
        };
        Ok(rows
            .iter()
            .flatten()
            .next()
            .map_or(PutResult::Conflict, |version| PutResult::Done { version: decode_text(version) }))
    }

    fn delete(&mut self, workspace: &str) -> Result<()> {
        self.run("DELETE FROM {table} WHERE name = $1", &[workspace.as_bytes()]).map(drop)
    }

    fn list(&mut self) -> Result<Vec<String>> {
        Ok(self.run("SELECT name FROM {table}", &[])?.iter().flatten().map(|name| decode_text(name)).collect())
    }

    /// Creates the row if necessary, because holding the lock -1 would block every other state in the database.
    fn lock(&mut self, workspace: &str, info: &LockInfo) -> Result<()> {
        let row_is_missing = "NOT EXISTS (SELECT FROM {table} WHERE name = $1)";
        let create = format!(
            "INSERT INTO {{table}} (name, data) SELECT $1, $2 WHERE {row_is_missing} AND {CREATION_LOCK_IS_FREE} \
             ON CONFLICT DO NOTHING"
        );
        let acquire = format!(
            "SELECT id, CASE WHEN {CREATION_LOCK_IS_FREE} THEN pg_try_advisory_lock(id) END FROM {{table}} WHERE name = $1"
        );
        let mut rows = self.run(&acquire, &[workspace.as_bytes()])?;
        if rows.is_empty() {
            self.run(&create, &[workspace.as_bytes(), &empty_state()])?;
            rows = self.run(&acquire, &[workspace.as_bytes()])?;
        }
        match rows.concat().as_slice() {
            [row, is_acquired] if is_acquired == b"t" => {
                self.lock = Some(AdvisoryLock { id: info.id.clone(), row: row.clone() })
            }
            _ => return Err(StoreError::Locked(None)),
        }
        Ok(())
    }

    fn unlock(&mut self, _: &str, id: &str) -> Result<bool> {
        let Some(lock) = self.lock.take_if(|lock| lock.id == id) else {
            return Err(failed("a lock in PostgreSQL ends with its holder's connection, which pg_locks names"));
        };
        // Closing the connection also releases the lock, but asynchronously.
        if let Some(mut connection) = self.connection.take() {
            let _ = connection.run("SELECT pg_advisory_unlock($1::bigint)", &[&lock.row]);
        }
        Ok(true)
    }
}
