//! The steps that change the state, its lock or its location without an apply.

use super::{ERRORED_STATE, Simulation, report_unexpected_error};
use crate::model::accounting;
use crate::model::invariants::{Invariant, Violation};
use crate::model::state_server::StateServer;
use crate::model::state_view::{StateView, drop_extra_fields};
use crate::model::step::{Backend, Import};

impl Simulation {
    /// An import may be refused, for example while a move is pending.
    pub(super) fn import_object(&mut self, Import { address, id }: &Import) -> Result<(), Violation> {
        let output = self.run_interactively(&format!("import -parallelism=1 {address} {id}"), 0)?;
        match output.code {
            Some(0) => self.coverage.count("imported by command"),
            Some(1) => self.coverage.count("import refused"),
            _ => return Err(report_unexpected_error(&output)),
        }
        Ok(())
    }

    pub(super) fn import_undeclared_instance(&mut self, Import { address, id }: &Import) -> Result<(), Violation> {
        if self.run_interactively(&format!("import -parallelism=1 {address} {id}"), 0)?.code == Some(1) {
            return Ok(());
        }
        let message = format!("`import` accepted the undeclared {address}, which the next apply would destroy");
        Err(Violation::new(Invariant::NoDestroyWithoutCause, message))
    }

    pub(super) fn dismiss_records(&mut self, address: &str) -> Result<(), Violation> {
        let output = self.run_interactively(&format!("state rm -unresolved {address}"), 0)?;
        if output.code != Some(0) {
            return if self.has_errored_state() { Ok(()) } else { Err(report_unexpected_error(&output)) };
        }
        let mut remaining_records = self.view.records.clone();
        remaining_records.retain(|record| record.address != address);
        let ids = accounting::list_objects_needing_records(&self.objects, self.checkout);
        for id in accounting::find_unmatched(&self.objects, ids, &remaining_records) {
            self.objects.get_mut(&id).unwrap().is_exempt = true;
        }
        Ok(())
    }

    pub(super) fn switch_checkout(&mut self) -> Result<(), Violation> {
        if self.has_unsaved_state[self.checkout] && self.dead_lock_holder != Some(self.checkout) {
            self.allow_journal_loss();
        }
        self.checkout = 1 - self.checkout;
        self.initialize_backend()?;
        // The checkouts can track different objects, so there is no previous view to compare with.
        self.view = StateView::default();
        self.check_state()
    }

    pub(super) fn force_unlock(&mut self) -> Result<(), Violation> {
        let lock_info = self.server.lock_storage().lock_info.clone().unwrap();
        let lock_info: serde_json::Value = serde_json::from_slice(&lock_info).unwrap();
        self.run_successfully(&format!("force-unlock -force {}", lock_info["ID"].as_str().unwrap()))?;
        self.allow_journal_loss();
        Ok(())
    }

    pub(super) fn discard_errored_state(&mut self) {
        std::fs::remove_file(self.get_directory().path(ERRORED_STATE)).unwrap();
        for object in self.objects.values_mut().filter(|object| object.known_only_to == Some(self.checkout)) {
            object.is_exempt = true;
        }
    }

    pub(super) fn migrate_state(&mut self, backend: Backend) -> Result<(), Violation> {
        // The server of the source backend must run until the state is copied.
        let _source_server = std::mem::replace(&mut self.server, StateServer::start());
        self.backend = backend;
        self.migration_count += 1;
        self.write_configuration();
        self.run_successfully("init -force-copy")?;
        self.mark_state_saved();
        Ok(())
    }

    pub(super) fn rewrite_state(&mut self) {
        let local_name = self.get_local_state_name();
        let state = match self.backend {
            Backend::Local => std::fs::read(self.get_directory().path(&local_name)).unwrap_or_default(),
            Backend::Http => self.server.lock_storage().state.clone(),
        };
        let Some(state) = drop_extra_fields(&state) else { return };
        match self.backend {
            Backend::Local => self.get_directory().write(&local_name, state),
            Backend::Http => self.server.lock_storage().state = state,
        }
        for object in self.objects.values_mut() {
            object.is_exempt |= !object.is_tracked();
            object.make_replacement_optional();
        }
    }
}
