//! The formats of computer vision, whose objects are in the pixels of an image and have a class.

pub(super) mod coco;
mod condition;
mod rle;
pub(super) mod voc;
pub(super) mod yolo;
mod yolo_names;

pub(super) use condition::Condition;
pub(super) use yolo_names::YoloNames;
