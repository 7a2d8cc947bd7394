//! Changes to the site from the page, with what follows for its survey and its model.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, anyhow};

use plils_engine::Layout;
use plils_site::survey::Store;

use super::Surveying;
use super::surveying::LastChange;
use crate::service::deployment::Deployment;
use crate::workflows::setup::{self, Drawing, Outdated, Review, Surroundings};
use crate::workflows::survey::{are_placed_alike, known_layout};

const MEND_FIRST: &str = "a file of the site has a mistake, which must be mended first";
const NOT_IN_USE: &str = "the files are saved, but the reader cannot use them";

fn surroundings<'a>(deployment: &'a Deployment, known: &'a Layout) -> Surroundings<'a> {
    Surroundings {
        known,
        device: deployment.device,
        trained: deployment.trained_layout(),
    }
}

/// The site's anchors and floors by the survey as it is on disk, which pages may not have been told.
fn layout_with(deployment: &Deployment, survey: Option<&Store>) -> Layout {
    let named = survey.map(Store::named).unwrap_or_default();
    known_layout(&deployment.site, &deployment.layout, &named)
}

impl Surveying {
    /// The site as the page draws it.
    pub fn drawing(&self) -> Drawing {
        let deployment = self.reader.deployment.get();
        Drawing::within(
            &deployment.site,
            surroundings(&deployment, &self.layout(&deployment)),
        )
    }

    /// Changes whenever that does.
    pub fn drawing_revision(&self) -> String {
        let deployment = self.reader.deployment.get();
        let (known, mut hasher) = (self.layout(&deployment), DefaultHasher::new());
        known.floors.iter().for_each(|it| it.name.hash(&mut hasher));
        known.anchors.len().hash(&mut hasher);
        format!("{}-{:x}", deployment.site_revision, hasher.finish())
    }
}

/// All of these block.
impl Surveying {
    /// What is wrong with `drawing`, and what saving it would do.
    pub fn review(&self, drawing: &Drawing) -> Review {
        self.in_session(|session, deployment| {
            let (site, surveyor) = (&deployment.site, session.surveyor(deployment).ok());
            let is_recording = surveyor.as_ref().is_some_and(|it| it.progress().is_some());
            let survey = surveyor.map(|it| &it.store);
            let known = layout_with(deployment, survey);
            let around = surroundings(deployment, &known);
            let mut review = drawing.review(site, around, survey);
            let drawn = drawing.laid_over(site, around);
            let keeps_floors = drawing.floor_changes(&known).is_empty();
            if is_recording
                && !(keeps_floors
                    && !review.changes_zones
                    && are_placed_alike(&site.layout(), &drawn.layout()))
            {
                (review.losses).push("The recording that is under way will be lost.".to_owned());
            }
            if (review.changes_anchors || review.changes_zones) && session.undo.is_some() {
                let loss = "The last change to the anchors can then no longer be undone.";
                review.losses.push(loss.to_owned());
            }
            let on_model = deployment.effect_on_model(&drawn);
            review.effects.extend(on_model.map(str::to_owned));
            review
        })
    }

    /// Saves `drawing` and puts it in use, or else changes no file.
    pub fn save(&self, drawing: &Drawing) -> Result<()> {
        let current = &self.reader.deployment;
        current.reload_if_refused().context(MEND_FIRST)?;
        let outcome = self.in_session(|session, deployment| {
            let survey = session.surveyor(deployment).map(|it| &mut it.store);
            let known = layout_with(deployment, survey.as_deref().ok());
            let (site, around) = (&deployment.site, surroundings(deployment, &known));
            let review = drawing.review(site, around, survey.as_deref().ok());
            let undo = drawing.save(&site.folder, around, survey, |new| {
                deployment.check_site(new)
            })?;
            let floors = drawing.floor_changes(&known);
            if !floors.is_empty() {
                session.abandon_recording(anyhow!("the site's floors changed while recording"));
            }
            if review.changes_zones {
                session.abandon_recording(anyhow!("the site's zones changed while recording"));
            }
            if let Some(undo) = undo.filter(|_| !review.losses.is_empty()) {
                let sentence = match floors.is_empty() {
                    true if !review.changes_anchors => {
                        "The last change to the zones took samples out of the survey.".to_owned()
                    }
                    true => took_readings(review.lost_readings),
                    false => {
                        "The last change to the floors took anchors or samples away.".to_owned()
                    }
                };
                let renamed = floors.renamed();
                session.undo = Some(LastChange {
                    undo,
                    sentence,
                    renamed,
                });
            }
            (self.reader.tags).rename_floors(floors.renamed());
            current.reload_saved().context(NOT_IN_USE)
        });
        // The page merges with the site in use, which must be the one on disk by then.
        if outcome.as_ref().is_err_and(|error| error.is::<Outdated>()) {
            current.reload().context(MEND_FIRST)?;
        }
        outcome
    }

    /// Takes the user's word on why `anchor` is listed elsewhere than when it was surveyed.
    pub fn settle(&self, anchor: &str, has_moved: bool) -> Result<()> {
        self.in_session(|session, deployment| {
            let survey = &mut session.surveyor(deployment)?.store;
            let trained = deployment.trained_layout();
            let displacements = survey.displacements(&deployment.layout, trained);
            // It may have been settled on another page, or by this request's first try.
            let Some(displaced) = displacements.iter().find(|it| *it.anchor == *anchor) else {
                return Ok(());
            };
            let (named, none) = (&[anchor.to_owned()][..], &[][..]);
            let (moved, corrected) = if has_moved {
                (named, none)
            } else {
                (none, named)
            };
            let undo = setup::settle(&deployment.site.folder, survey, trained, moved, corrected)?;
            if has_moved {
                let (sentence, renamed) = (took_readings(displaced.readings), Vec::new());
                session.undo = Some(LastChange {
                    undo,
                    sentence,
                    renamed,
                });
            }
            Ok(())
        })
    }

    /// Undoes the last change to the anchors that took anything away.
    pub fn undo(&self) -> Result<()> {
        self.in_session(|session, deployment| {
            let last = session.undo.as_ref().context("there is nothing to undo")?;
            last.undo.apply()?;
            let names = last.renamed.iter().map(|&(old, new)| (new, old)).collect();
            (self.reader.tags).rename_floors(names);
            session.undo = None;
            // Its failure is kept in the session, and shown.
            _ = session.surveyor(deployment);
            self.reader.deployment.reload_saved().context(NOT_IN_USE)
        })
    }
}

fn took_readings(count: usize) -> String {
    match count {
        0 => "The last change to the anchors removed rows from anchors.csv.".to_owned(),
        _ => format!("The last change to the anchors took {count} readings out of the survey."),
    }
}
