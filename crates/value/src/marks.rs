//! Marks, which follow a value into everything computed from it.

use std::ops::{BitOr, BitOrAssign};

use serde::{Deserialize, Serialize};

use crate::{Path, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Marks(pub(crate) u8);

impl Marks {
    pub const NONE: Marks = Marks(0);
    pub const SENSITIVE: Marks = Marks(1);
    pub const EPHEMERAL: Marks = Marks(2);
    pub const ALL: Marks = Marks(3);

    pub fn contains(self, other: Marks) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn intersects(self, other: Marks) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Marks) -> Marks {
        Marks(self.0 & !other.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl BitOr for Marks {
    type Output = Marks;

    fn bitor(self, other: Marks) -> Marks {
        Marks(self.0 | other.0)
    }
}

impl BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Marks) {
        self.0 |= other.0;
    }
}

impl Value {
    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// The marks of this value and of everything in it.
    pub fn deep_marks(&self) -> Marks {
        self.marks | self.inner_marks()
    }

    fn inner_marks(&self) -> Marks {
        self.storage().map_or(Marks::NONE, |children| children.summary.marks)
    }

    /// Adds `marks` to those that the value has.
    pub fn with_marks(mut self, marks: Marks) -> Value {
        self.marks |= marks;
        self
    }

    /// Keeps the marks of children.
    pub fn unmarked(&self) -> Value {
        Value::new(self.kind.clone())
    }

    pub fn unmarked_deep(&self) -> Value {
        self.without_marks_deep(Marks::ALL)
    }

    pub fn without_marks_deep(&self, marks: Marks) -> Value {
        let mut value = if self.inner_marks().intersects(marks) {
            self.map_children(|child| child.without_marks_deep(marks))
        } else {
            self.clone()
        };
        value.marks = value.marks.without(marks);
        value
    }

    /// Every place that has one of `marks`, parents before their children.
    pub fn marked_paths(&self, marks: Marks) -> Vec<Path> {
        let mut found = Vec::new();
        self.collect_marked(marks, &mut Path::default(), &mut found);
        found
    }

    fn collect_marked(&self, marks: Marks, path: &mut Path, found: &mut Vec<Path>) {
        if self.marks.intersects(marks) {
            found.push(path.clone());
        }
        if !self.inner_marks().intersects(marks) {
            return;
        }
        for (index, child) in self.children().iter().enumerate() {
            if child.deep_marks().intersects(marks) {
                path.0.push(self.step_to(index));
                child.collect_marked(marks, path, found);
                path.0.pop();
            }
        }
    }

    /// Adds `marks` at each of `paths`. A path that leads nowhere is ignored.
    pub fn mark_paths(&self, paths: &[Path], marks: Marks) -> Value {
        self.mark_from(&paths.iter().collect::<Vec<_>>(), 0, marks)
    }

    fn mark_from(&self, paths: &[&Path], depth: usize, marks: Marks) -> Value {
        let mut below: Vec<(usize, &Path)> =
            paths.iter().filter_map(|path| Some((self.child_index(path.0.get(depth)?)?, *path))).collect();
        let own = if paths.iter().any(|path| path.0.len() == depth) { marks } else { Marks::NONE };
        if below.is_empty() {
            return self.clone().with_marks(own);
        }
        below.sort_by_key(|(index, _)| *index);
        let mut children = self.children().to_vec();
        for group in below.chunk_by(|a, b| a.0 == b.0) {
            let paths: Vec<&Path> = group.iter().map(|(_, path)| *path).collect();
            let child = &mut children[group[0].0];
            *child = child.mark_from(&paths, depth + 1, marks);
        }
        self.with_children(children).with_marks(own)
    }
}
