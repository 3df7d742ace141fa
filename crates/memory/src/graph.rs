//! Entities, and the relations among entities and memories.
//!
//! An entity exists as soon as a memory or a relation names it. A record of its own only adds a
//! kind and a description.

use std::collections::{BTreeMap, HashSet};

use keepwell_model::{
    Audience, Body, Class, Coded, Entity, Key, Memory, Name, Node, ProjectId, RecordId, Relation,
    State, named_enum,
};
use keepwell_store::{MemoryFilter, Stored};
use keepwell_workspace::{Page, Paging, Place, Projects};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, Graph, Memories, Result};

/// The fewest digits that are taken for the start of a memory's id, rather than for a name.
const MIN_ID: usize = 6;

/// How many of the best known entities fill up the first page of the whole graph.
const HUBS: usize = 3;

named_enum! {
    /// What a relation rests on.
    pub enum Basis as "basis" {
        /// Someone said so.
        Stated = "stated",
        /// A rule or a model inferred it from the words of two memories.
        Guessed = "guessed",
    }
}

/// A page of the graph.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Explored {
    /// The node that it is around, if any.
    pub centre: Option<End>,
    /// What is known of that, if it is an entity.
    pub entity: Option<Subject>,
    /// The relations: the nearest first, or else the latest.
    pub results: Vec<Edge>,
    /// Whether there is a next page.
    pub more: bool,
}

/// An entity, with what is known of it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Subject {
    /// What it is called.
    pub name: Name,
    /// What sort of thing it is.
    pub kind: Option<String>,
    /// What it is.
    pub description: Option<String>,
    /// How many current memories are about it.
    pub memories: usize,
    /// How many relations it has.
    pub relations: usize,
}

/// One end of an [`Edge`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct End {
    /// The entity or the memory.
    #[serde(flatten)]
    pub node: Node,
    /// The entity's name, or the memory's text.
    pub text: String,
}

/// A relation, to be read as a sentence: `from` `label` `to`.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Edge {
    /// Where it starts.
    pub from: End,
    /// What it says. From a memory to the entity that it is about, that is `about`.
    pub label: Key,
    /// Where it ends.
    pub to: End,
    /// Whether a rule proposed it, rather than someone stating it.
    pub automatic: bool,
}

/// The part of the graph around one node.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Neighbours {
    /// The node.
    pub centre: End,
    /// What is known of it, if it is an entity.
    pub entity: Option<Subject>,
    /// The relations around it, nearest first.
    pub results: Vec<Edge>,
    /// Whether a higher limit would give more.
    pub more: bool,
}

impl Edge {
    /// What it rests on.
    pub fn basis(&self) -> Basis {
        if self.automatic { Basis::Guessed } else { Basis::Stated }
    }
}

impl Subject {
    fn named(name: Name) -> Self {
        Self { name, kind: None, description: None, memories: 0, relations: 0 }
    }
}

impl Graph<'_> {
    /// The entities of a project and the global ones, or of all projects; the best known first.
    ///
    /// If an `agent` asks, other agents' own memories do not count, as in [`MemoryFilter`].
    pub fn entities(
        &self,
        project: Option<&ProjectId>,
        agent: Option<&str>,
        paging: Paging,
    ) -> Result<Page<Subject>> {
        let mut subjects: Vec<_> = self.subjects(project, agent)?.into_values().collect();
        subjects.sort_by_key(|it| std::cmp::Reverse(it.memories + it.relations));
        let mut page = paging.of(subjects);
        page.results.iter_mut().try_for_each(|it| self.spell(it, project, agent))?;
        Ok(page)
    }

    /// A page of the relations within two steps of a node, or of all, perhaps of one basis only.
    pub fn explore(
        &self,
        project: Option<&ProjectId>,
        node: Option<&Node>,
        basis: Option<Basis>,
        Paging { offset, limit }: Paging,
    ) -> Result<Explored> {
        if let Some(node) = node {
            let Neighbours { centre, entity, mut results, more } =
                self.around(project, node, basis, 2, offset.saturating_add(limit))?;
            results.drain(..offset.min(results.len()));
            return Ok(Explored { centre: Some(centre), entity, results, more });
        }
        let (graph, automatic) =
            (self.store.graph(self.access), basis.map(|it| it == Basis::Guessed));
        let mut results =
            self.edges(graph.latest(project, automatic, offset, limit.saturating_add(1))?)?;
        let more = results.len() > limit;
        results.truncate(limit);
        // What a memory is about is no stored relation, and a young graph has little else.
        if offset == 0 && automatic != Some(true) {
            let each = (limit - results.len()) / HUBS;
            for hub in self.entities(project, None, Paging::first(HUBS))?.results {
                results.extend(self.arrows_at(project, &Node::Entity(hub.name), each)?);
            }
        }
        Ok(Explored { centre: None, entity: None, results, more })
    }

    /// The relations of a project and the global ones, or of all projects, newest first.
    pub fn relations(
        &self,
        project: Option<&ProjectId>,
        label: Option<&Key>,
        paging: Paging,
    ) -> Result<Page<Edge>> {
        let relations = self.store.graph(self.access).relations(project, label)?.into_iter().rev();
        Ok(paging.of(self.edges(relations)?))
    }

    /// The memory whose id begins so, else the entity of this name. `entity:NAME` is always an entity.
    pub fn node(&self, given: &str) -> Result<Node> {
        let is_id = given.len() >= MIN_ID && given.bytes().all(|byte| byte.is_ascii_hexdigit());
        match is_id.then(|| Memories::new(self.workspace).find(given)) {
            Some(Ok(memory)) => Ok(Node::Memory(memory.id)),
            Some(Err(error)) if error.class() != Class::NotFound => Err(error),
            _ => Ok(Node::Entity(given.strip_prefix("entity:").unwrap_or(given).parse()?)),
        }
    }

    /// Up to `limit` of the relations within `depth` steps of a node, in either direction.
    pub fn neighbours(
        &self,
        project: Option<&ProjectId>,
        node: &Node,
        depth: usize,
        limit: usize,
    ) -> Result<Neighbours> {
        self.around(project, node, None, depth, limit)
    }

    fn around(
        &self,
        project: Option<&ProjectId>,
        node: &Node,
        basis: Option<Basis>,
        depth: usize,
        limit: usize,
    ) -> Result<Neighbours> {
        let (entity, text) = match node {
            Node::Memory(id) => {
                (None, Memories::new(self.workspace).find(&id.to_string())?.note.text)
            }
            Node::Entity(name) => {
                let subject = self.subject(project, name)?;
                let text = subject.name.to_string();
                (Some(subject), text)
            }
        };
        let (mut results, mut ring) = (Vec::new(), vec![node.clone()]);
        let (mut reached, mut drawn) = (HashSet::from([node.address()]), HashSet::new());
        for _ in 0..depth.min(limit.saturating_add(1)) {
            for node in std::mem::take(&mut ring) {
                if results.len() > limit {
                    break;
                }
                let mut edges =
                    self.edges(self.store.graph(self.access).touching(&node, project)?)?;
                edges.extend(self.arrows_at(project, &node, limit.saturating_add(1))?);
                for edge in
                    edges.into_iter().filter(|it| basis.is_none_or(|only| it.basis() == only))
                {
                    let ends = [&edge.from.node, &edge.to.node];
                    ring.extend(
                        ends.into_iter().filter(|end| reached.insert(end.address())).cloned(),
                    );
                    if drawn.insert((ends.map(Node::address), edge.label.clone())) {
                        results.push(edge);
                    }
                }
            }
            if ring.is_empty() {
                break;
            }
        }
        let more = results.len() > limit;
        results.truncate(limit);
        Ok(Neighbours { centre: End { node: node.clone(), text }, entity, results, more })
    }

    /// Makes an entity known in the project of `place`, or everywhere. What is not given stays.
    pub fn describe_entity(
        &self,
        place: Option<&Place>,
        name: Name,
        kind: Option<String>,
        description: Option<String>,
    ) -> Result<Subject> {
        self.workspace.write(|| {
            let project = self.project_at(place)?;
            let own = self
                .store
                .graph(self.access)
                .named(&name, project.as_ref())?
                .into_iter()
                .find(|it| it.body.project == project);
            let (id, old) =
                own.map_or_else(|| (RecordId::random(), None), |it| (it.id, Some(it.body)));
            let entity = Entity {
                name,
                kind: kind.or_else(|| old.as_ref()?.kind.clone()),
                description: description.or_else(|| old.as_ref()?.description.clone()),
                audience: old.map_or(audience(project.as_ref()), |old| old.audience),
                project: project.clone(),
            };
            let name = self.redactor.text(entity.name.as_str()).parse()?;
            Memories::new(self.workspace).put(id, Body::Entity(entity), State::Current)?;
            self.subject(project.as_ref(), &name)
        })
    }

    /// Forgets an entity and its relations in the project of `place`, or the global ones.
    ///
    /// The memories about it stay, and cease to name it.
    pub fn forget_entity(&self, place: Option<&Place>, name: &Name) -> Result<Subject> {
        self.workspace.write(|| {
            let (project, graph) = (self.project_at(place)?, self.store.graph(self.access));
            let subject = self.subject(project.as_ref(), name)?;
            let own = |body: &Body| body.project() == project.as_ref();
            let records = graph
                .named(name, project.as_ref())?
                .into_iter()
                .map(|it| (it.id, Body::Entity(it.body)));
            let relations = graph
                .touching(&Node::Entity(name.clone()), project.as_ref())?
                .into_iter()
                .map(|it| (it.id, Body::Relation(it.body)));
            let mut changes: Vec<_> =
                records.chain(relations).map(|(id, body)| (id, body, State::Forgotten)).collect();
            for Memory { id, mut note, .. } in
                Memories::new(self.workspace).all_memories(&about(project.as_ref(), Some(name)))?
            {
                note.entity = None;
                changes.push((id, Body::Memory(note), State::Current));
            }
            changes.retain(|(_, body, _)| own(body));
            if changes.is_empty() {
                let elsewhere =
                    if project.is_some() { "is global" } else { "belongs to a project" };
                return Err(Error::EntityElsewhere {
                    name: name.to_string(),
                    elsewhere: elsewhere.to_string(),
                });
            }
            changes.into_iter().try_for_each(|(id, body, state)| {
                Memories::new(self.workspace).put(id, body, state)
            })?;
            Ok(subject)
        })
    }

    /// States a relation, in the project of `place` or everywhere. Stating it twice does no harm.
    pub fn relate(&self, place: Option<&Place>, from: Node, label: Key, to: Node) -> Result<Edge> {
        if from == to {
            return Err(Error::SameEnds);
        }
        self.workspace.write(|| {
            let project = self.project_at(place)?;
            let mut relation = Relation {
                audience: audience(project.as_ref()),
                from,
                label,
                to,
                automatic: false,
                project,
            };
            // It is seen only where, and by whom, both of its ends are.
            for end in [relation.from.clone(), relation.to.clone()] {
                if let Node::Memory(id) = end {
                    let note = Memories::new(self.workspace).find_current(&id.to_string())?.note;
                    relation.audience = relation.audience.max(note.audience);
                    relation.project = note.project.or(relation.project);
                }
            }
            let mut known = self.stated(
                relation.project.as_ref(),
                &relation.from,
                &relation.label,
                &relation.to,
            )?;
            known.retain(|it| it.body.project == relation.project);
            let id = known.first().map_or_else(RecordId::random, |it| it.id);
            if known.first().is_none_or(|it| it.body != relation) {
                Memories::new(self.workspace).put(
                    id,
                    Body::Relation(relation.clone()),
                    State::Current,
                )?;
            }
            let edge = self.edges([Stored { id, body: relation }])?.pop();
            edge.ok_or_else(|| Error::RelatesExpired)
        })
    }

    /// Takes back a relation of a project or a global one, or of any project.
    pub fn unrelate(
        &self,
        project: Option<&ProjectId>,
        from: &Node,
        label: &Key,
        to: &Node,
    ) -> Result<()> {
        self.workspace.write(|| {
            let known = self.stated(project, from, label, to)?;
            if known.is_empty() {
                return Err(Error::not_found(
                    "relation",
                    &format!("{} {label} {}", from.address(), to.address()),
                    [],
                ));
            }
            known.into_iter().try_for_each(|it| {
                Memories::new(self.workspace).put(it.id, Body::Relation(it.body), State::Forgotten)
            })
        })
    }

    /// The project of a place, which is made known.
    fn project_at(&self, place: Option<&Place>) -> Result<Option<ProjectId>> {
        let filing =
            place.map(|place| Projects::new(self.workspace).register(place)).transpose()?;
        Ok(filing.and_then(|filing| filing.into_inner().project))
    }

    fn stated(
        &self,
        project: Option<&ProjectId>,
        from: &Node,
        label: &Key,
        to: &Node,
    ) -> Result<Vec<Stored<Relation>>> {
        let mut relations = self.store.graph(self.access).touching(from, project)?;
        relations
            .retain(|Stored { body, .. }| (&body.from, &body.label, &body.to) == (from, label, to));
        Ok(relations)
    }

    fn subject(&self, project: Option<&ProjectId>, name: &Name) -> Result<Subject> {
        let mut subjects = self.subjects(project, None)?;
        let found = subjects.remove(name.key());
        let mut subject = found.ok_or_else(|| {
            Error::not_found("entity", name.as_str(), subjects.values().map(|it| it.name.as_str()))
        })?;
        self.spell(&mut subject, project, None)?;
        Ok(subject)
    }

    /// Names an entity that only memories know as the newest of them does, and not by its key.
    fn spell(
        &self,
        subject: &mut Subject,
        project: Option<&ProjectId>,
        agent: Option<&str>,
    ) -> Result<()> {
        if subject.relations == 0
            && self.store.graph(self.access).named(&subject.name, project)?.is_empty()
        {
            let agent = agent.map(Into::into);
            let filter = MemoryFilter { agent, ..about(project, Some(&subject.name)) };
            let newest = self.store.memories(self.access).list(&filter, 0, 1)?.pop();
            if let Some(name) = newest.and_then(|memory| memory.note.entity) {
                subject.name = name;
            }
        }
        Ok(())
    }

    fn subjects(
        &self,
        project: Option<&ProjectId>,
        agent: Option<&str>,
    ) -> Result<BTreeMap<Key, Subject>> {
        let graph = self.store.graph(self.access);
        let mut subjects = BTreeMap::new();
        // Global records come first, so that a project's own has the last word.
        for Stored { body, .. } in graph.entities(project)? {
            let Entity { name, kind, description, .. } = body;
            subjects
                .insert(name.key().clone(), Subject { kind, description, ..Subject::named(name) });
        }
        for Stored { body, .. } in graph.of_entities(project)? {
            for end in [body.from, body.to] {
                if let Node::Entity(name) = end {
                    subjects
                        .entry(name.key().clone())
                        .or_insert_with(|| Subject::named(name))
                        .relations += 1;
                }
            }
        }
        let filter = MemoryFilter { agent: agent.map(Into::into), ..about(project, None) };
        for (key, count) in self.store.memories(self.access).entities(&filter)? {
            let Some(key) = key else { continue };
            let name: Name = key.as_str().parse()?;
            subjects.entry(key).or_insert_with(|| Subject::named(name)).memories = count;
        }
        Ok(subjects)
    }

    /// Up to `most` of the arrows at a node that run from memories to what they are about.
    fn arrows_at(
        &self,
        project: Option<&ProjectId>,
        node: &Node,
        most: usize,
    ) -> Result<Vec<Edge>> {
        let memories = match node {
            Node::Memory(id) => Memories::new(self.workspace).holding(*id)?.into_iter().collect(),
            Node::Entity(name) => {
                Memories::new(self.workspace)
                    .list(&about(project, Some(name)), Paging::first(most))?
                    .results
            }
        };
        let arrow = |Memory { id, note, .. }| {
            let to =
                note.entity.map(|name| End { text: name.to_string(), node: Node::Entity(name) })?;
            Some(Edge {
                from: End { node: Node::Memory(id), text: note.text },
                label: Relation::about(),
                to,
                automatic: false,
            })
        };
        Ok(memories.into_iter().filter_map(arrow).collect())
    }

    /// Those of some relations whose ends both still hold, and may be shown.
    fn edges(&self, relations: impl IntoIterator<Item = Stored<Relation>>) -> Result<Vec<Edge>> {
        let end = |node: Node| -> Result<_> {
            let text = match &node {
                Node::Entity(name) => Some(name.to_string()),
                Node::Memory(id) => {
                    Memories::new(self.workspace).holding(*id)?.map(|it| it.note.text)
                }
            };
            Ok(text.map(|text| End { node, text }))
        };
        let mut edges = Vec::new();
        for Stored { body, .. } in relations {
            if let (Some(from), Some(to)) = (end(body.from)?, end(body.to)?) {
                edges.push(Edge { from, label: body.label, to, automatic: body.automatic });
            }
        }
        Ok(edges)
    }
}

fn about(project: Option<&ProjectId>, entity: Option<&Name>) -> MemoryFilter {
    MemoryFilter {
        project: project.cloned(),
        entity: entity.cloned(),
        tasks: true,
        ..MemoryFilter::default()
    }
}

/// What is global is personal, as with memories.
fn audience(project: Option<&ProjectId>) -> Audience {
    if project.is_some() { Audience::Team } else { Audience::Personal }
}
