//! Brings stored objects up to their schema's version and up to date.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use terrane_addr::{AbsInstance, Key, Mode, ProviderConfigAddr};
use terrane_diagnostics::Diagnostic;
use terrane_plan::{Action, PlanMode, ResourceChange, Subject};
use terrane_provider::{MoveRequest, RemoteObject, ResourceType};
use terrane_schema::ResourceSchema;
use terrane_state::{DeposedKey, Object};

use super::refresh_events::RefreshEventBuffer;
use super::stored_resources::StoredObject;
use super::{DestroyConfig, Planner};
use crate::context::{
    Client, Connection, DiagnosticLocation, NodeError, NodeResult, build_provider_error, merge_results,
};
use crate::graph::ResourceBlock;
use crate::object::{is_equivalent, stored, unchanged};

/// An object that exists, as far as the plan knows.
#[derive(Clone)]
pub struct PriorObject {
    pub addr: AbsInstance,
    pub deposed: Option<DeposedKey>,
    pub provider: ProviderConfigAddr,
    pub schema: Arc<ResourceSchema>,
    pub object: Arc<Object>,
    /// With its marks.
    pub remote: RemoteObject,
}

/// The provider connection and the context for requests about one stored object.
#[derive(Clone, Copy)]
pub struct Reader<'r> {
    pub connection: &'r Connection,
    pub provider: &'r ProviderConfigAddr,
    pub ty: ResourceType<'r>,
    pub subject: Subject<'r>,
    pub location: DiagnosticLocation<'r>,
}

/// A read that starts before the dependencies of its block are planned is trusted only if it finds no change.
#[derive(Clone, Copy)]
enum ReadAttempt<'n> {
    First(&'n RefreshEventBuffer),
    Repeated,
}

#[expect(clippy::large_enum_variant, reason = "nearly every result is `Exists`")]
enum RefreshResult {
    Exists(PriorObject),
    Deleted,
    Unconfirmed,
}

impl Planner<'_> {
    /// Runs `work` on each item, with at most `-parallelism` running at once.
    pub(super) async fn for_each<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl AsyncFn(T) -> NodeResult,
    ) -> NodeResult {
        let outcomes =
            stream::iter(items).map(|item| work(item)).buffer_unordered(self.context.settings.parallelism.max(1));
        outcomes.fold(Ok(()), async |first, second| merge_results(first, second)).await
    }

    pub(super) async fn refresh(
        &self,
        index: usize,
        selected: &[bool],
        event_buffer: &RefreshEventBuffer,
    ) -> NodeResult {
        let stored_resource = &self.stored_resources[index];
        let block = stored_resource.node.and_then(|node| self.context.graph.block(node));
        if let Some(block) = block.filter(|block| block.provider_key.is_some()) {
            for frame in self.context.frames(self.context.graph.nodes[block.node].module) {
                self.context
                    .expand(block.node, &frame, &block.config.repetition)
                    .into_iter()
                    .for_each(|found| frame.set_expansion(block.index, found.into()));
            }
        }
        let positions = (0..selected.len()).filter(|&position| selected[position]);
        self.refresh_objects(index, positions, ReadAttempt::First(event_buffer)).await?;
        if block.is_none() && self.options.mode == PlanMode::Normal {
            self.priors[index].take().into_iter().for_each(|prior| self.schedule_orphan_deletion(prior));
        }
        Ok(())
    }

    /// Reads again the objects of `block` whose early read failed or found a change. Its dependencies are planned.
    pub(super) async fn repeat_early_reads(&self, block: &ResourceBlock<'_>) -> NodeResult {
        let Some(&index) = self.stored_resource_indices.get(&block.node) else { return Ok(()) };
        let positions = self.unconfirmed_reads[index].take();
        if positions.is_empty() {
            return Ok(());
        }
        self.refresh_objects(index, positions.into_iter(), ReadAttempt::Repeated).await
    }

    async fn refresh_objects(
        &self,
        index: usize,
        positions: impl Iterator<Item = usize>,
        attempt: ReadAttempt<'_>,
    ) -> NodeResult {
        let stored_resource = &self.stored_resources[index];
        let block = stored_resource.node.and_then(|node| self.context.graph.block(node));
        let refresh = async |position: usize| {
            match self.refresh_object(block, &stored_resource.objects[position], attempt).await? {
                RefreshResult::Exists(prior) => self.priors[index].borrow_mut().push(prior),
                RefreshResult::Deleted => {}
                RefreshResult::Unconfirmed => self.unconfirmed_reads[index].borrow_mut().push(position),
            }
            Ok(())
        };
        self.for_each(positions, refresh).await?;
        self.priors[index].borrow_mut().sort_by(|a, b| (&a.addr, &a.deposed).cmp(&(&b.addr, &b.deposed)));
        Ok(())
    }

    /// Returns `None` if the read has to be repeated.
    async fn read_in_order(
        &self,
        reader: Reader<'_>,
        block: Option<&ResourceBlock<'_>>,
        stored: &StoredObject,
        before: &RemoteObject,
        attempt: ReadAttempt<'_>,
    ) -> NodeResult<Option<RemoteObject>> {
        let unbuffered = RefreshEventBuffer::default();
        let event_buffer = match attempt {
            ReadAttempt::First(event_buffer) => {
                event_buffer.push_event(&self.context, reader.subject, &before.value, false);
                event_buffer
            }
            ReadAttempt::Repeated => &unbuffered,
        };
        let block_with_dependencies = block.filter(|block| !block.dependencies.is_empty());
        let is_early = event_buffer.is_buffering() && block_with_dependencies.is_some();
        let result = self
            .read(reader, &stored.object, before)
            .await
            .map_err(|node_error| reader.connection.defer_if_config_unknown(node_error));
        let (is_missing, has_changed) = match &result {
            Ok(after) => (after.value.is_null(), !is_equivalent(&before.value, &after.value)),
            Err(node_error) => (matches!(node_error, NodeError::Failed(_)), false),
        };
        if self.options.mode == PlanMode::Destroy {
            // A destroy skips the dependencies of a block, and one of them may be what makes its objects reachable.
            if is_missing && let Some(block) = block_with_dependencies {
                self.next_constraints.borrow_mut().ordered_blocks.insert(block.node);
            }
        } else if is_early && (is_missing || has_changed) {
            return Ok(None);
        }
        let after = result?;
        event_buffer.push_event(&self.context, reader.subject, &after.value, true);
        if stored.deposed.is_none() {
            self.triggers.borrow_mut().record_refresh(&stored.addr, has_changed);
        }
        Ok(Some(after))
    }

    async fn refresh_object(
        &self,
        block: Option<&ResourceBlock<'_>>,
        stored: &StoredObject,
        attempt: ReadAttempt<'_>,
    ) -> NodeResult<RefreshResult> {
        let (addr, provider) = (&stored.addr, block.map_or(&stored.provider, |block| &block.provider));
        self.require_provider(addr, provider)?;
        let Client { connection, key, meta } =
            self.context.client_for(addr, block, provider, self.stored_provider_key(block, stored)?).await?;
        let schema = connection.schema.resource(Mode::Managed, &addr.resource.type_name).ok_or_else(|| {
            Diagnostic::error("Invalid resource type")
                .detail(format!(
                    "The state has {addr}, but this version of {} has no such type.",
                    provider.source.short()
                ))
                .help("Go back to a version that has it and destroy the object, or forget it with `state rm`.")
        })?;
        let reader = Reader {
            connection: &connection,
            provider,
            ty: ResourceType { name: &addr.resource.type_name, schema: &schema, meta: meta.as_ref() },
            subject: Subject { addr, deposed: stored.deposed.as_ref() },
            location: block.map_or(DiagnosticLocation { addr: Some(addr), body: None }, |block| {
                DiagnosticLocation::of(block, addr)
            }),
        };
        let _permit = self.context.acquire_permit().await?;
        let before =
            self.upgrade(reader, stored).await.map_err(|node_error| connection.defer_if_config_unknown(node_error))?;
        // An object is often forgotten for the very reason that it can no longer be read.
        let is_forgotten =
            block.is_none() && DestroyConfig::find(self.context.graph, &addr.config()).is_some_and(|end| end.forgets());
        let is_read = !self.options.skip_refresh
            && !is_forgotten
            && self.previous.is_none_or(|round| round.unrefreshed.contains(&addr.config()));
        let after = if is_read && !before.value.is_null() {
            self.read_in_order(reader, block, stored, &before, attempt).await?
        } else {
            Some(before.clone())
        };
        let Some(after) = after else { return Ok(RefreshResult::Unconfirmed) };
        self.record_drift(stored, provider, &before, &after);
        let create_before_destroy = match block {
            Some(block) if stored.deposed.is_none() => block.create_before_destroy,
            _ => stored.object.create_before_destroy,
        };
        let object = (!after.value.is_null()).then(|| stored::encode(&schema, &after, &stored.object)).transpose()?;
        let object = object.map(|object| {
            Arc::new(Object {
                dependencies: stored.dependencies.clone(),
                create_before_destroy,
                skip_destroy: object.skip_destroy || block.is_some_and(|block| block.config.lifecycle.forget),
                provider_key: key,
                ..object
            })
        });
        let provider = self.to_state_provider_addr(provider);
        self.plan.borrow_mut().prior_state.set_object(addr, stored.deposed.clone(), provider.clone(), object.clone());
        let Some(object) = object else { return Ok(RefreshResult::Deleted) };
        Ok(RefreshResult::Exists(PriorObject {
            addr: addr.clone(),
            deposed: stored.deposed.clone(),
            provider,
            schema: schema.clone(),
            object,
            remote: after,
        }))
    }

    /// An instance that is still declared follows its configuration. Any other uses its stored provider key.
    fn stored_provider_key(&self, block: Option<&ResourceBlock>, stored: &StoredObject) -> NodeResult<Key> {
        let Some(block) = block.filter(|block| block.provider_key.is_some()) else {
            return Ok(if block.is_some() { Key::None } else { stored.object.provider_key.clone() });
        };
        let frame = self.context.find_frame(&stored.addr.module).flatten();
        match frame.and_then(|frame| Some((frame.expansion(block.index)?.get(&stored.addr.key)?, frame))) {
            Some((each, frame)) => self.context.provider_key(block, &frame, &each),
            None => Ok(stored.object.provider_key.clone()),
        }
    }

    fn require_provider(&self, addr: &AbsInstance, provider: &ProviderConfigAddr) -> Result<(), Diagnostic> {
        if self.context.graph.provider_nodes.contains_key(provider)
            || (provider.alias.is_none() && provider.module.is_root())
        {
            return Ok(());
        }
        Err(Diagnostic::error("Provider configuration not present")
            .detail(format!("{} was created with {provider}, and the configuration no longer has that.", addr.whole()))
            .help("Put the provider block back until its objects have been destroyed or forgotten."))
    }

    async fn upgrade(&self, reader: Reader<'_>, stored: &StoredObject) -> NodeResult<RemoteObject> {
        let (object, provider, Reader { ty, location, .. }) = (&stored.object, &reader.connection.provider, reader);
        let moved_from = self.moves.previous.get(&stored.addr).map(|from| from.resource.type_name.as_str());
        let mut remote =
            match moved_from.filter(|from| *from != ty.name || stored.provider.source != reader.provider.source) {
                Some(source_type) => self.convert_moved(reader, stored, source_type).await?,
                None if object.schema_version > ty.schema.version => {
                    return Err(Diagnostic::error("Resource instance managed by newer provider version")
                        .detail(format!(
                            "{} was last written by a newer version of {}.",
                            stored.addr,
                            reader.provider.source.short()
                        ))
                        .help("Allow the newer version, and run `init -upgrade`.")
                        .into());
                }
                None => {
                    let value = self.context.check_response(
                        provider.upgrade_state(ty, object.schema_version, stored::raw(object)).await,
                        location,
                    )?;
                    let identity = match (stored::identity(ty.schema, object), &object.identity, &ty.schema.identity) {
                        (None, Some(old), Some(new)) if old.schema_version < new.version => {
                            Some(self.context.check_response(
                                provider.upgrade_identity(ty, old.schema_version, &old.json).await,
                                location,
                            )?)
                        }
                        (identity, ..) => identity,
                    };
                    RemoteObject { value, private: object.private.clone(), identity }
                }
            };
        if remote.value.is_null() && !matches!(stored::raw(object), terrane_provider::RawState::Json("null")) {
            let what = format!("returned nothing when it was asked to upgrade {}", stored.addr);
            return Err(
                build_provider_error(&reader.provider.source, "Invalid resource state upgrade", &what, []).into()
            );
        }
        remote.value = stored::marked(ty.schema, object, &remote.value);
        remote.value.register_secrets();
        Ok(remote)
    }

    async fn convert_moved(
        &self,
        reader: Reader<'_>,
        stored: &StoredObject,
        source_type: &str,
    ) -> NodeResult<RemoteObject> {
        if !reader.connection.schema.capabilities().move_state {
            let detail =
                format!("{} cannot turn a {source_type} into a {}.", reader.provider.source.short(), reader.ty.name);
            return Err(Diagnostic::error("Unsupported `moved` across resource types").detail(detail).into());
        }
        let request = MoveRequest {
            source_provider: &stored.provider.source,
            source_type,
            source_version: stored.object.schema_version,
            state: stored::raw(&stored.object),
            private: &stored.object.private,
            identity: stored.object.identity.as_ref().map(|identity| (identity.schema_version, &*identity.json)),
        };
        self.context.check_response(
            reader.connection.provider.move_state(reader.ty, request).await,
            DiagnosticLocation::default(),
        )
    }

    pub(super) async fn read(
        &self,
        reader: Reader<'_>,
        object: &Object,
        before: &RemoteObject,
    ) -> NodeResult<RemoteObject> {
        let Reader { ty, subject, location, .. } = reader;
        let mut after = self.context.check_response(reader.connection.provider.read(ty, before).await, location)?;
        if !after.value.is_wholly_known() {
            let what = format!("left values unknown when it refreshed {}", subject.addr);
            return Err(location
                .locate(build_provider_error(&reader.provider.source, "Provider produced invalid object", &what, []))
                .into());
        }
        // A provider that does not know its endpoint may have asked a default one, where nothing of ours exists.
        if after.value.is_null() && reader.connection.unknown_config.is_some() {
            return Err(location
                .locate(Diagnostic::error("Provider configuration is not known"))
                .detail(format!(
                    "The provider did not find {}, but part of its own configuration is unknown, \
                     so it may have looked in the wrong place.",
                    subject.addr
                ))
                .help("If the object really is gone, forget it with `state rm`.")
                .into());
        }
        let block = &ty.schema.block;
        after.value = stored::marked(
            ty.schema,
            object,
            &block.without_write_only(&stored::with_empty_blocks(block, &after.value)),
        );
        after.value.register_secrets();
        Ok(after)
    }

    fn record_drift(
        &self,
        stored: &StoredObject,
        provider: &ProviderConfigAddr,
        before: &RemoteObject,
        after: &RemoteObject,
    ) {
        let action = match after.value.is_null() {
            _ if stored.deposed.is_some() || before.value.is_null() => return,
            true => Action::Delete,
            false if !unchanged(&before.value, &after.value) => Action::Update,
            false if self.options.mode == PlanMode::RefreshOnly && self.moves.previous.contains_key(&stored.addr) => {
                Action::NoOp
            }
            false => return,
        };
        let (after, before_identity, after_identity) = (after.value.clone(), None, None);
        let drift = ResourceChange {
            action,
            after,
            before_identity,
            after_identity,
            ..self.no_change(&stored.addr, provider, before)
        };
        self.plan.borrow_mut().drift.push(drift);
    }
}
