//! Reading scenarios, built in or from files.

use std::path::{Path, PathBuf};

use plils_protocol::schedule::PlanError;

use super::Scenario;

/// The names and texts of the scenarios that come with the program.
pub const BUILT_IN: &[(&str, &str)] = &[
    (
        "paper-room",
        include_str!("../../scenarios/paper-room.toml"),
    ),
    ("paper-lab", include_str!("../../scenarios/paper-lab.toml")),
    ("flat", include_str!("../../scenarios/flat.toml")),
    ("lived-in", include_str!("../../scenarios/lived-in.toml")),
    ("house", include_str!("../../scenarios/house.toml")),
    ("hall", include_str!("../../scenarios/hall.toml")),
    ("racks", include_str!("../../scenarios/racks.toml")),
    ("warehouse", include_str!("../../scenarios/warehouse.toml")),
    ("uwb-room", include_str!("../../scenarios/uwb-room.toml")),
    ("uwb-bench", include_str!("../../scenarios/uwb-bench.toml")),
    ("uwb-hall", include_str!("../../scenarios/uwb-hall.toml")),
    ("wifi-flat", include_str!("../../scenarios/wifi-flat.toml")),
];

/// Why a scenario cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ScenarioError {
    /// The name is neither a built-in scenario nor a file.
    #[error("no scenario `{0}`: give a TOML file or one of {names}", names = built_in_names())]
    Unknown(String),
    /// The file cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The text is not a scenario; the cause names the line.
    #[error("{origin}: {cause}")]
    Syntax {
        /// The file or built-in name.
        origin: String,
        /// What is wrong, and where.
        cause: toml::de::Error,
    },
    /// A value is out of range.
    #[error("scenario {scenario}: `{key}` {problem}")]
    Value {
        /// The scenario's name.
        scenario: String,
        /// The key at fault.
        key: String,
        /// What it should be.
        problem: String,
    },
    /// The radio settings cannot work.
    #[error("[radio]: {0}")]
    Radio(#[from] PlanError),
}

fn built_in_names() -> String {
    let names: Vec<_> = BUILT_IN.iter().map(|(name, _)| *name).collect();
    names.join(", ")
}

impl Scenario {
    /// One of [`BUILT_IN`].
    pub fn built_in(name: &str) -> Result<Self, ScenarioError> {
        let found = BUILT_IN.iter().find(|(known, _)| *known == name);
        let (_, text) = found.ok_or_else(|| ScenarioError::Unknown(name.to_owned()))?;
        Self::parse(text, name)
    }

    /// The built-in scenario of that name, or else the TOML file at that path.
    pub fn load(name_or_path: &str) -> Result<Self, ScenarioError> {
        match Self::built_in(name_or_path) {
            Err(ScenarioError::Unknown(_)) if Path::new(name_or_path).exists() => {
                let text =
                    std::fs::read_to_string(name_or_path).map_err(|cause| ScenarioError::Read {
                        path: name_or_path.into(),
                        cause,
                    })?;
                Self::parse(&text, name_or_path)
            }
            outcome => outcome,
        }
    }

    /// Reads and checks a scenario; errors name `origin` as its file.
    pub fn parse(text: &str, origin: &str) -> Result<Self, ScenarioError> {
        let scenario: Self = toml::from_str(text).map_err(|cause| ScenarioError::Syntax {
            origin: origin.to_owned(),
            cause,
        })?;
        scenario.check()?;
        Ok(scenario)
    }

    /// Refuses values that make no sense or would take unreasonably long to simulate.
    pub fn check(&self) -> Result<(), ScenarioError> {
        self.check_values()
            .map_err(|(key, problem)| ScenarioError::Value {
                scenario: self.name.clone(),
                key,
                problem,
            })
    }
}
