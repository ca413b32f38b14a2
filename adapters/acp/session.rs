//! An open session, and the choices of model and effort that it offers.

use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES, InitializeResponse, SessionConfigId, SessionConfigKind,
    SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigSelectOptions,
    SessionConfigValueId, SessionId, SetSessionConfigOptionRequest,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::rpc::Rpc;
use crate::adapters::LenientJson;

/// The method that chose a model before sessions had options. The protocol has dropped it, but
/// agents still use it.
const SET_MODEL: &str = "session/set_model";

/// One conversation with a running agent.
pub struct AcpSession {
    pub id: SessionId,
    /// Its name for itself, and its version.
    pub agent: Option<(String, String)>,
    pub can_resume: bool,
    /// The permission mode that it was opened in, if the agent has such.
    pub mode: Option<String>,
    pub model: Option<Selector>,
    pub effort: Option<Selector>,
}

/// One setting of a session.
pub struct Selector {
    /// The option that sets it, or `None` if [`SET_MODEL`] does.
    option: Option<SessionConfigId>,
    pub current: String,
    /// Each value, and its name for people.
    offered: Vec<(String, String)>,
}

impl AcpSession {
    /// Reads a session from the agent's greeting and from the reply that `opened` it.
    pub fn new(id: SessionId, greeting: &InitializeResponse, opened: &Value) -> Self {
        let offered = &greeting.agent_capabilities;
        let mut session = Self {
            id,
            agent: greeting
                .agent_info
                .as_ref()
                .map(|agent| (agent.name.clone(), agent.version.clone())),
            can_resume: offered.load_session || offered.session_capabilities.resume.is_some(),
            mode: opened["modes"]["currentModeId"].owned_text(),
            model: Selector::of_models(&opened["models"]),
            effort: None,
        };
        session.read_options(opened);
        session
    }

    /// Updates the model and the effort from the `configOptions` of a reply.
    pub fn read_options(&mut self, reply: &Value) {
        let options = reply["configOptions"].items().iter();
        self.take_options(
            options.filter_map(|option| SessionConfigOption::deserialize(option).ok()),
        );
    }

    /// Updates the model and the effort from these options.
    pub fn take_options(&mut self, options: impl IntoIterator<Item = SessionConfigOption>) {
        for option in options {
            match option.category {
                Some(Category::Model) => self.model = Selector::of_option(option),
                Some(Category::ThoughtLevel) => self.effort = Selector::of_option(option),
                _ => {}
            }
        }
    }
}

impl Selector {
    fn of_option(option: SessionConfigOption) -> Option<Self> {
        let SessionConfigKind::Select(select) = option.kind else { return None };
        let choices = match select.options {
            SessionConfigSelectOptions::Ungrouped(choices) => choices,
            SessionConfigSelectOptions::Grouped(groups) => {
                groups.into_iter().flat_map(|group| group.options).collect()
            }
            _ => Vec::new(),
        };
        let offered =
            choices.into_iter().map(|choice| (choice.value.to_string(), choice.name)).collect();
        Some(Self { option: Some(option.id), current: select.current_value.to_string(), offered })
    }

    fn of_models(models: &Value) -> Option<Self> {
        let pair = |model: &Value| (model["modelId"].text().into(), model["name"].text().into());
        let offered = models["availableModels"].items().iter().map(pair).collect();
        Some(Self { option: None, current: models["currentModelId"].owned_text()?, offered })
    }

    /// Returns the value for `wanted`, which is a value or a name. One that is not on offer is
    /// passed on, for the agent to take or refuse.
    pub fn value_for<'a>(&'a self, wanted: &'a str) -> &'a str {
        let by_value = self.offered.iter().find(|(value, _)| value == wanted);
        let by_name = || self.offered.iter().find(|(_, name)| name.eq_ignore_ascii_case(wanted));
        by_value.or_else(by_name).map_or(wanted, |(value, _)| value)
    }

    /// Returns the display name of the current value.
    pub fn current_name(&self) -> &str {
        self.offered
            .iter()
            .find(|(value, _)| *value == self.current)
            .map_or(&self.current, |(_, name)| name)
    }

    /// Lists the names on offer, for a message.
    pub fn names(&self) -> String {
        Vec::from_iter(self.offered.iter().map(|(_, name)| name.as_str())).join(", ")
    }

    /// Builds the request that sets this setting to `value`.
    pub fn request(&self, session: &SessionId, value: &str, rpc: &mut Rpc) -> Value {
        let Some(option) = self.option.clone() else {
            return rpc.request(SET_MODEL, json!({"sessionId": session, "modelId": value}));
        };
        let request = SetSessionConfigOptionRequest::new(
            session.clone(),
            option,
            SessionConfigValueId::new(value),
        );
        rpc.request(AGENT_METHOD_NAMES.session_set_config_option, request)
    }
}
