//! Sets a session's model and effort before a prompt.

use serde_json::Value;

use super::errors;
use super::rpc::{AcpReply, Rpc};
use super::session::{AcpSession, Selector};

/// What can be chosen.
#[derive(Clone, Copy)]
enum SessionSetting {
    Model,
    Effort,
}

/// The choices that are still to be made before one prompt.
pub struct PendingChoices {
    /// The choices left, of which the last is made next. The model goes first, since it decides
    /// which efforts there are.
    left: Vec<(SessionSetting, String)>,
}

impl SessionSetting {
    fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Effort => "effort",
        }
    }

    fn of(self, session: &mut AcpSession) -> Option<&mut Selector> {
        match self {
            Self::Model => session.model.as_mut(),
            Self::Effort => session.effort.as_mut(),
        }
    }
}

impl PendingChoices {
    /// Lists the choices for this model and effort. One that is `None` is left as it is.
    pub fn new(model: Option<&str>, effort: Option<&str>) -> Self {
        let wanted = [(SessionSetting::Effort, effort), (SessionSetting::Model, model)];
        Self {
            left: wanted
                .into_iter()
                .filter_map(|(setting, value)| Some((setting, value?.into())))
                .collect(),
        }
    }

    /// Returns the request for the next choice, or `None` once all are made. An error's text is to
    /// follow the harness's name.
    pub fn next_request(
        &mut self,
        session: &mut AcpSession,
        rpc: &mut Rpc,
    ) -> Result<Option<Value>, String> {
        let id = session.id.clone();
        while let Some((setting, wanted)) = self.left.last() {
            let name = setting.name();
            let selector = setting.of(session).ok_or_else(|| {
                format!("offers no choice of {name}; leave it out, with any ceiling that sets it")
            })?;
            let value = selector.value_for(wanted);
            if value != selector.current {
                return Ok(Some(selector.request(&id, value, rpc)));
            }
            self.left.pop();
        }
        Ok(None)
    }

    /// Handles the agent's reply to the last request, and fails if it refused the choice.
    pub fn take(&mut self, reply: AcpReply, session: &mut AcpSession) -> Result<(), String> {
        let Some((setting, wanted)) = self.left.pop() else { return Ok(()) };
        let Some(selector) = setting.of(session) else { return Ok(()) };
        let result = reply.map_err(|error| {
            let words = errors::words(&error);
            format!(
                "refused the {} {wanted}: {words}; it offers {}",
                setting.name(),
                selector.names()
            )
        })?;
        selector.current = selector.value_for(&wanted).into();
        session.read_options(&result);
        Ok(())
    }
}
