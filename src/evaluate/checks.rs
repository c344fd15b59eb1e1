//! Refuses what only the pixels could show to be ambiguous or missing.

use super::pass::Pass;
use super::totals::Totals;
use super::{Holds, Missing};
use crate::error::{Result, bail, listing};

impl Pass<'_> {
    pub(super) fn check(&self, totals: &Totals) -> Result<()> {
        let settings = self.settings;
        let title = &self.maps.title;
        let layer = self.labels.layer;
        let part = self.dataset.title();
        if totals.labelled == 0 {
            bail!(
                Data,
                "{part} has no pixel with both an image and a label in layer `{}`; check their \
                 nodata, and `ignore`",
                layer.name
            );
        }
        let is_guess = settings.holds.is_none() && !self.labels.holds_values;
        if self.decoder.holds == Holds::Values && is_guess && !totals.has_fractions {
            bail!(
                Config,
                "{title}: may be classes, scores or values, as all labels are whole numbers; say \
                 which with `holds`"
            );
        }
        let mut labels = totals.missed.clone();
        labels.extend(totals.counts.confusion.keys().map(|(label, _)| *label));
        if self.decoder.holds == Holds::Scores {
            let classes = &self.decoder.classes;
            let others: Vec<_> = labels.iter().filter(|label| !classes.contains(label)).collect();
            if !others.is_empty() && settings.classes.is_empty() {
                bail!(
                    Config,
                    "{title}: has scores for the classes {}, but layer `{}` also has {}; give the \
                     class of each band in `classes`, or change the labels with `remap` or `ignore`",
                    listing(classes, 5),
                    layer.name,
                    listing(&others, 5)
                );
            }
        }
        let Some(asset) = totals.first_missed else { return Ok(()) };
        let is_open = self.decoder.holds == Holds::Classes && settings.nodata.is_none();
        if let Some(class) =
            labels.iter().find(|&&class| is_open && self.maps.has_nodata(class as f64))
        {
            bail!(
                Config,
                "{title}: its nodata value {class} is also a class; set `nodata` to `none` if those \
                 pixels predict that class or to {class} if they are gaps, or if labels of {class} \
                 mean nothing, `ignore` them"
            );
        }
        let is_all = totals.missing == totals.labelled;
        if settings.missing == Missing::Refuse || is_all {
            let remedy = match self.decoder.holds {
                _ if is_all => "check that it is the map of this part, and of its dates",
                Holds::Values => "predict all of it, or set `missing` to `skip`",
                _ => "predict all of it, or set `missing` to `wrong` or `skip`",
            };
            bail!(
                Data,
                "{title}: is nodata or absent on {} of the {} labelled pixels of {part}, some of \
                 them on {}; {remedy}",
                totals.missing,
                totals.labelled,
                self.dataset.primary().assets()[asset as usize].address()
            );
        }
        Ok(())
    }
}
