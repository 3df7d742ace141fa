//! The named agents that save memories.

use keepwell_model::{Name, Note};
use keepwell_store::Agent;

use crate::{Error, Keepwell, Result};

impl Keepwell {
    /// Every agent that was registered or has saved a memory, by name.
    pub fn agents(&self) -> Result<Vec<Agent>> {
        Ok(self.store.agents().all()?)
    }

    /// Makes an agent known, and sets its role if one is given.
    pub fn register_agent(&self, name: &Name, role: Option<&str>) -> Result<Agent> {
        let name = self.redactor.text(name.as_str());
        self.store
            .agents()
            .register(&name, role.map(|role| self.redactor.text(role)).as_deref())?;
        self.find_agent(&name)
    }

    /// Gives an agent, and its memories, a name that no other has.
    pub fn rename_agent(&self, old: &str, new: &Name) -> Result<Agent> {
        let new = self.redactor.text(new.as_str());
        self.revising(|| {
            if self.agents()?.iter().any(|agent| agent.name == new) {
                return Err(Error::Invalid(format!(
                    "there is an agent {new:?} already; merge them instead"
                )));
            }
            self.hand_over(self.find_agent(old)?, &new, None)
        })
    }

    /// Gives the memories of the agent `from` to the agent `into`.
    pub fn merge_agents(&self, from: &str, into: &str) -> Result<Agent> {
        self.revising(|| match (self.find_agent(from)?, self.find_agent(into)?) {
            (from, into) if from == into => {
                Err(Error::Invalid("that is one agent, not two".into()))
            }
            (from, into) => self.hand_over(from, &into.name, into.role),
        })
    }

    /// The agent with this name.
    pub fn find_agent(&self, name: &str) -> Result<Agent> {
        let agents = self.agents()?;
        let found = agents.iter().find(|agent| agent.name == name.trim()).cloned();
        found.ok_or_else(|| {
            Error::not_found("agent", name, agents.iter().map(|it| it.name.as_str()))
        })
    }

    fn hand_over(&self, from: Agent, name: &str, role: Option<String>) -> Result<Agent> {
        let agents = self.store.agents();
        for id in agents.memories(&from.name)? {
            let Some(memory) = self.store.memories().get(id)? else { continue };
            self.revise(
                id,
                &Note { agent: Some(name.to_owned()), ..memory.note },
                memory.revision.state,
            )?;
        }
        agents.unregister(&from.name)?;
        agents.register(name, role.or(from.role).as_deref())?;
        self.find_agent(name)
    }
}
