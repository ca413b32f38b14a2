//! Starts a supervisor for a launch that the journal has announced.

use std::path::PathBuf;

use crate::adapters::Harness;
use crate::adapters::assets::Assets;
use crate::backend;
use crate::error::Result;
use crate::model::spec::Spec;
use crate::platform::env::Env;
use crate::platform::testing;
use crate::store::{Home, Worker};
use crate::supervisor::handover::{Handover, HandoverOffer};

/// All that a launch needs. It is found before the task is recorded, so that no task fails for want
/// of it.
pub struct Launcher {
    assets: Assets,
    executable: PathBuf,
    env: Env,
}

impl Launcher {
    /// Finds the harness's program, and pins our build.
    pub fn prepare(home: &Home, spec: &Spec, env: Env) -> Result<Self> {
        let executable = Harness::of(spec)?.locate(&spec.executable, &env)?;
        Ok(Self { assets: Assets::pin(home)?, executable, env })
    }

    /// Starts the supervisor, and returns once it has claimed the launch.
    pub async fn launch(self, worker: &Worker, launch: u32, after_crash: bool) -> Result<()> {
        testing::pause("launch.before");
        let Self { assets, executable, env } = self;
        let home = &worker.home;
        let offer = HandoverOffer::new(home)?;
        let exe = assets.exe();
        let _kept_until_claimed = backend::start(&backend::SupervisorLaunch {
            home,
            spec: &worker.spec,
            env: &env,
            exe: &exe,
            socket: &offer.socket,
        })
        .await?;
        let handover = Handover {
            home: home.root().into(),
            worker_dir: worker.dir.clone(),
            launch,
            after_crash,
            executable,
            env,
        };
        offer.hand_over(&handover).await
    }
}
