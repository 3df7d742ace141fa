//! The named agents that save memories.

use keepwell_model::{Name, Note};
use keepwell_store::Agent;

use crate::{Agents, Error, Memories, Result};

impl Agents<'_> {
    /// Every agent that was registered or has saved a memory, by name.
    pub fn list(&self) -> Result<Vec<Agent>> {
        Ok(self.store.agents().all(self.access)?)
    }

    /// Makes an agent known, and sets its role if one is given.
    pub fn register(&self, name: &Name, role: Option<&str>) -> Result<Agent> {
        let name = self.workspace.admission().text(name.as_str());
        self.store
            .agents()
            .register(&name, role.map(|role| self.workspace.admission().text(role)).as_ref())?;
        self.find(&name)
    }

    /// Gives an agent, and its memories, a name that no other has.
    pub fn rename(&self, old: &str, new: &Name) -> Result<Agent> {
        let new = self.workspace.admission().text(new.as_str()).into_inner();
        self.workspace.write(|| {
            if self.list()?.iter().any(|agent| agent.name == new) {
                return Err(Error::AgentExists { new: new.to_string() });
            }
            self.hand_over(self.find(old)?, &new, None)
        })
    }

    /// Gives the memories of the agent `from` to the agent `into`.
    pub fn merge(&self, from: &str, into: &str) -> Result<Agent> {
        self.workspace.write(|| match (self.find(from)?, self.find(into)?) {
            (from, into) if from == into => Err(Error::SameAgent),
            (from, into) => self.hand_over(from, &into.name, into.role),
        })
    }

    /// The agent with this name.
    pub fn find(&self, name: &str) -> Result<Agent> {
        let agents = self.list()?;
        let found = agents.iter().find(|agent| agent.name == name.trim()).cloned();
        found.ok_or_else(|| {
            Error::not_found("agent", name, agents.iter().map(|it| it.name.as_str()))
        })
    }

    fn hand_over(&self, from: Agent, name: &str, role: Option<String>) -> Result<Agent> {
        let agents = self.store.agents();
        for id in agents.memories(&from.name, self.access)? {
            let Some(memory) = self.store.memories(self.access).get(id)? else { continue };
            Memories::new(self.workspace).revise(
                id,
                &Note { agent: Some(name.to_owned()), ..memory.note },
                memory.revision.state,
            )?;
        }
        agents.unregister(&from.name)?;
        let admission = self.workspace.admission();
        agents.register(
            &admission.text(name),
            role.or(from.role).map(|it| admission.text(&it)).as_ref(),
        )?;
        self.find(name)
    }
}
