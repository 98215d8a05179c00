//! The steps that plan and apply.

use super::{Simulation, report_unexpected_error};
use crate::model::invariants::{Invariant, Replay, Violation, check_completed_apply};
use crate::model::outcome::{Context, Outcome, find_write_fault};
use crate::model::process::Output;
use crate::model::recorder::Event;
use crate::model::step::{Approval, Backend, Fault, Import, Mode, Run};

impl Simulation {
    pub(super) fn perform_run(&mut self, run: &Run) -> Result<(), Violation> {
        self.coverage.count_variant(&run.mode);
        self.coverage.count_variant(&run.approval);
        if !self.collect_gates().is_empty() {
            self.coverage.count("object behind a gate");
        }
        let is_locked_by_other_checkout = self.is_locked_by_other_checkout();
        let has_errored_state = self.has_errored_state();
        let write_count = self.server.lock_storage().accepted_write_count;
        let output = self.run_commands(run)?;
        let events = self.recorder.lock().events.clone();
        self.log_events(&events);

        let configuration = &self.configuration;
        let context = Context { run, configuration, events: &events, is_locked_by_other_checkout, has_errored_state };
        let outcome = Outcome::classify(&output, &context);
        if is_locked_by_other_checkout && outcome != Some(Outcome::RefusedByLock) {
            let message = "a checkout without the dead holder's journal broke the lock";
            return Err(Violation::new(Invariant::LockNeedsJournal, message));
        }
        let previous_objects = self.objects.clone();
        Replay::new(configuration, run, &mut self.objects, &mut self.coverage).check_events(&events)?;
        let outcome = outcome.ok_or_else(|| report_unexpected_error(&output))?;
        self.history.push(format!("    {outcome:?}"));
        self.coverage.count_variant(&outcome);
        if let Some(fault) = find_write_fault(&events) {
            self.coverage.count_variant(&fault);
        }
        self.last_outcome = Some(outcome);

        self.update_unsaved_state(write_count);
        if matches!(outcome, Outcome::Killed | Outcome::StateRejected) {
            self.has_unsaved_state[self.checkout] = true;
            for (_, object) in self.objects.iter_mut().filter(|(id, _)| !previous_objects.contains_key(*id)) {
                object.known_only_to = Some(self.checkout);
            }
            if self.server.lock_storage().lock_info.is_some() {
                self.dead_lock_holder = Some(self.checkout);
            }
        } else if self.backend == Backend::Local {
            self.mark_state_saved();
        }
        self.check_state()?;
        match (outcome, run.mode) {
            (Outcome::Completed, Mode::Apply) => check_completed_apply(&self.configuration, &self.objects),
            (Outcome::Completed, Mode::Destroy) if !self.view.objects.is_empty() => {
                Err(Violation::new(Invariant::Convergence, "the destroy completed with objects in the state"))
            }
            _ => Ok(()),
        }
    }

    fn log_events(&mut self, events: &[Event]) {
        for event in events {
            match event {
                Event::Plan { .. } => {}
                Event::Write(write) => self.history.push(format!(
                    "    {:?} {} (id {:?}, value {:?}, fault {:?})",
                    write.operation, write.name, write.id, write.value, write.fault
                )),
                _ => self.history.push(format!("    {event:?}")),
            }
        }
    }

    /// Returns the output of the last command that `run` consists of.
    fn run_commands(&mut self, run: &Run) -> Result<Output, Violation> {
        if let Some(Import { address, id }) = &run.import {
            self.coverage.count("import block");
            self.get_directory().write("import.tf", format!("import {{\n  to = {address}\n  id = \"{id}\"\n}}\n"));
        }
        self.server.lock_storage().rejects_writes = run.fault == Some(Fault::RejectStateWrites);
        // One operation at a time makes the position of a fault deterministic.
        let flags = match run.mode {
            Mode::Apply => "-parallelism=1".into(),
            Mode::Destroy => "-parallelism=1 -destroy".into(),
            Mode::DestroyTarget(id) => {
                format!("-parallelism=1 -destroy -target={}", self.configuration.blocks[&id].get_address())
            }
        };
        let output = match run.approval {
            Approval::ApproveAll => self.run_interactively(&format!("apply {flags}"), usize::MAX),
            Approval::DeclineAfter(round_count) => self.run_interactively(&format!("apply {flags}"), round_count),
            Approval::SavedPlan(show_flag) => self.run_saved_plan(run, &flags, show_flag),
        };
        self.server.lock_storage().rejects_writes = false;
        self.get_directory().write("import.tf", "");
        output
    }

    fn run_saved_plan(&mut self, run: &Run, flags: &str, show_flag: &str) -> Result<Output, Violation> {
        let planned = self.run_interactively(&format!("plan {flags} -out=saved.plan"), 0)?;
        if planned.code != Some(0) {
            return Ok(planned);
        }
        let shown = self.run_successfully(&format!("show {show_flag} saved.plan"))?.to_lowercase();
        // A plan that imports the object resolves its record.
        if !self.view.records.is_empty() && run.import.is_none() {
            self.coverage.count("saved plan with a record");
            if !shown.contains("possibly") && !shown.contains("unresolved") {
                let message = format!("`show {show_flag}` of a saved plan omits the unresolved records");
                return Err(Violation::new(Invariant::RecordsShownInPlans, message));
            }
        }
        self.recorder.lock().events.push(Event::Approval);
        self.run_interactively("apply -parallelism=1 saved.plan", 0)
    }
}
