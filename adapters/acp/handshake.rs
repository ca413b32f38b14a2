//! Takes an agent from its start to an open session: `initialize`, and then a new session or the
//! worker's old one.

use std::path::PathBuf;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as METHODS, Error, ErrorCode, Implementation, InitializeRequest,
    InitializeResponse, LoadSessionRequest, NewSessionRequest, ResumeSessionRequest,
};
use serde::Deserialize;
use serde_json::Value;

use super::errors;
use super::rpc::{AcpReply, Rpc};
use super::session::AcpSession;
use crate::adapters::LenientJson;
use crate::model::outcome::{Failure, FailureKind};

/// A handshake that is under way.
pub struct AcpHandshake {
    harness: String,
    cwd: PathBuf,
    /// The session to resume.
    conversation: Option<String>,
    greeting: Option<InitializeResponse>,
}

/// What a reply leads to.
pub enum HandshakeProgress {
    Send(Value),
    Open(Box<AcpSession>),
}

impl AcpHandshake {
    /// Begins a handshake, and returns its first message. We offer no files and no terminals, so
    /// the agent uses its own tools.
    pub fn begin(
        harness: &str,
        cwd: PathBuf,
        conversation: Option<String>,
        rpc: &mut Rpc,
    ) -> (Self, Value) {
        let us = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        let message = rpc.request(
            METHODS.initialize,
            InitializeRequest::new(ProtocolVersion::V1).client_info(us),
        );
        (Self { harness: harness.into(), cwd, conversation, greeting: None }, message)
    }

    /// Handles the agent's reply, and returns the next message or the open session.
    pub fn take(&mut self, reply: AcpReply, rpc: &mut Rpc) -> Result<HandshakeProgress, Failure> {
        let result = reply.map_err(|error| self.refusal(&error))?;
        let Some(greeting) = &self.greeting else {
            return self.greeted(&result, rpc).map(HandshakeProgress::Send);
        };
        let id = self.conversation.clone().or(result["sessionId"].owned_text());
        let id = id.ok_or_else(|| self.cannot_start("opened a session that has no id"))?;
        Ok(HandshakeProgress::Open(Box::new(AcpSession::new(id.into(), greeting, &result))))
    }

    fn greeted(&mut self, result: &Value, rpc: &mut Rpc) -> Result<Value, Failure> {
        let greeting = InitializeResponse::deserialize(result).map_err(|error| {
            self.cannot_start(&format!("does not speak the Agent Client Protocol: {error}"))
        })?;
        if greeting.protocol_version != ProtocolVersion::V1 {
            let version = greeting.protocol_version;
            return Err(self.cannot_start(&format!(
                "speaks version {version} of the protocol, but multi-harness speaks only version 1"
            )));
        }
        let offered = &greeting.agent_capabilities;
        let cwd = self.cwd.clone();
        let message = match self.conversation.clone() {
            None => rpc.request(METHODS.session_new, NewSessionRequest::new(cwd)),
            // Unlike loading, it does not replay the conversation to us.
            Some(id) if offered.session_capabilities.resume.is_some() => {
                rpc.request(METHODS.session_resume, ResumeSessionRequest::new(id, cwd))
            }
            Some(id) if offered.load_session => {
                rpc.request(METHODS.session_load, LoadSessionRequest::new(id, cwd))
            }
            Some(_) => {
                return Err(self.cannot_start("cannot resume a conversation; `spawn` a new worker"));
            }
        };
        self.greeting = Some(greeting);
        Ok(message)
    }

    /// Turns an error in the handshake into a failure. We never call `authenticate`: it may open a
    /// browser, and agents save its choice in the user's settings.
    fn refusal(&self, error: &Error) -> Failure {
        let words = errors::words(error);
        if error.code != ErrorCode::AuthRequired {
            let step = match (&self.greeting, &self.conversation) {
                (None, _) => "shake hands",
                (_, None) => "open a session",
                (_, Some(_)) => "resume its conversation",
            };
            return self.cannot_start(&format!("would not {step}: {words}"));
        }
        let methods = self.greeting.iter().flat_map(|greeting| &greeting.auth_methods);
        let methods: Vec<_> = methods.map(|method| method.name()).collect();
        let offer =
            if methods.is_empty() { String::new() } else { format!(" ({})", methods.join(", ")) };
        FailureKind::Auth.because(format!(
            "{} asks for a login; run it yourself and sign in{offer}: {words}",
            self.harness
        ))
    }

    fn cannot_start(&self, why: &str) -> Failure {
        FailureKind::Launch.because(format!("{} {why}", self.harness))
    }
}
