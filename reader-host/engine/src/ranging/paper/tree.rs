//! A CART classifier for thousands of classes.
//!
//! A general library keeps a count of every class in every node, which takes gigabytes here. This
//! one shares a single table of counts, keeps the Gini impurity up to date as each example crosses
//! a threshold, and grows until its leaves are pure, so that a leaf is just a class.

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

/// What a tree learns from.
pub struct Examples {
    /// For each feature, its value in every example.
    pub features: Vec<Vec<f32>>,
    pub classes: Vec<u32>,
    pub class_count: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Node {
    Leaf {
        class: u32,
    },
    /// Values up to the threshold go to the node `lower`, and the rest to the one after it.
    Split {
        feature: u16,
        threshold: f32,
        lower: u32,
    },
}

#[derive(Debug)]
pub struct Tree {
    pub nodes: Vec<Node>,
}

impl Tree {
    /// Learns from the examples listed in `members`, which may repeat and is not empty. Each split
    /// is the best on `tried` features picked at random, or on more if those cannot split.
    pub fn grow(
        examples: &Examples,
        mut members: Vec<u32>,
        tried: usize,
        rng: &mut ChaCha8Rng,
    ) -> Self {
        let mut splitter = Splitter::new(examples);
        let mut features: Vec<u16> = (0..examples.features.len() as u16).collect();
        let mut nodes = vec![Node::Leaf { class: 0 }];
        let mut pending = vec![(0, &mut members[..])];
        while let Some((node, members)) = pending.pop() {
            let class_of = |member: &u32| examples.classes[*member as usize];
            let class = class_of(&members[0]);
            if members.iter().all(|member| class_of(member) == class) {
                nodes[node] = Node::Leaf { class };
                continue;
            }
            features.shuffle(rng);
            let best = (features.iter())
                .filter_map(|&feature| splitter.best_on(feature, members))
                .take(tried)
                .max_by(|a, b| a.purity.total_cmp(&b.purity));
            let Some(Split {
                feature, threshold, ..
            }) = best
            else {
                members.sort_unstable_by_key(class_of);
                let runs = members.chunk_by(|a, b| class_of(a) == class_of(b));
                let commonest = runs.max_by_key(|run| run.len());
                let class = commonest.map_or(class, |run| class_of(&run[0]));
                nodes[node] = Node::Leaf { class };
                continue;
            };
            let values = &examples.features[usize::from(feature)];
            let (below, above) = partition(members, |member| values[member as usize] <= threshold);
            let lower = nodes.len();
            nodes[node] = Node::Split {
                feature,
                threshold,
                lower: lower as u32,
            };
            nodes.extend([Node::Leaf { class }; 2]);
            pending.extend([(lower, below), (lower + 1, above)]);
        }
        nodes.shrink_to_fit();
        Self { nodes }
    }

    pub fn classify(&self, values: &[f32]) -> u32 {
        let mut node = 0;
        loop {
            match self.nodes[node] {
                Node::Leaf { class } => return class,
                Node::Split {
                    feature,
                    threshold,
                    lower,
                } => node = lower as usize + usize::from(values[usize::from(feature)] > threshold),
            }
        }
    }
}

/// Reorders `members` into those that pass and those that do not.
fn partition(members: &mut [u32], passes: impl Fn(u32) -> bool) -> (&mut [u32], &mut [u32]) {
    let mut passed = 0;
    for index in 0..members.len() {
        if passes(members[index]) {
            members.swap(passed, index);
            passed += 1;
        }
    }
    members.split_at_mut(passed)
}

struct Split {
    feature: u16,
    threshold: f32,
    /// The sum over both sides of Σ count² / size, which rises as the Gini impurity falls.
    purity: f64,
}

/// Finds thresholds, with buffers that serve every node.
struct Splitter<'a> {
    examples: &'a Examples,
    sorted: Vec<(f32, u32)>,
    /// For each class, its count below and above the threshold. All zero between calls.
    counts: Vec<[u32; 2]>,
}

impl<'a> Splitter<'a> {
    fn new(examples: &'a Examples) -> Self {
        Self {
            examples,
            sorted: Vec::new(),
            counts: vec![[0; 2]; examples.class_count],
        }
    }

    /// `None` if the feature has one value among `members`.
    fn best_on(&mut self, feature: u16, members: &[u32]) -> Option<Split> {
        let values = &self.examples.features[usize::from(feature)];
        let example = |&member: &u32| {
            let member = member as usize;
            (values[member], self.examples.classes[member])
        };
        self.sorted.clear();
        self.sorted.extend(members.iter().map(example));
        self.sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        // The sums of squared counts: going from n to n + 1 adds 2n + 1.
        let (mut squares_below, mut squares_above) = (0.0, 0.0);
        for &(_, class) in &self.sorted {
            let [_, above] = &mut self.counts[class as usize];
            squares_above += f64::from(2 * *above + 1);
            *above += 1;
        }
        let mut best: Option<Split> = None;
        let size = members.len() as f64;
        for (size_below, &[(value, class), (next, _)]) in (1..).zip(self.sorted.array_windows()) {
            let [below, above] = &mut self.counts[class as usize];
            *above -= 1;
            squares_above -= f64::from(2 * *above + 1);
            squares_below += f64::from(2 * *below + 1);
            *below += 1;
            let size_below = f64::from(size_below);
            // Every split that cuts no class is equally pure. The most even one keeps the tree low.
            let evenness = 1e-9 * size_below.min(size - size_below);
            let purity =
                squares_below / size_below + squares_above / (size - size_below) + evenness;
            if value < next && best.as_ref().is_none_or(|best| purity > best.purity) {
                let middle = value.midpoint(next);
                best = Some(Split {
                    feature,
                    threshold: if middle < next { middle } else { value },
                    purity,
                });
            }
        }
        for &(_, class) in &self.sorted {
            self.counts[class as usize] = [0; 2];
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use smartcore::linalg::basic::matrix::DenseMatrix;
    use smartcore::tree::decision_tree_classifier::DecisionTreeClassifier;

    use super::*;
    use crate::ranging::tests::gaussian;

    fn grow(rows: &[Vec<f32>], classes: &[u32]) -> Tree {
        let column = |feature| rows.iter().map(|row: &Vec<f32>| row[feature]).collect();
        let examples = Examples {
            features: (0..rows[0].len()).map(column).collect(),
            classes: classes.to_vec(),
            class_count: 25,
        };
        let members = (0..rows.len() as u32).collect();
        Tree::grow(&examples, members, 2, &mut ChaCha8Rng::seed_from_u64(0))
    }

    #[test]
    fn it_classifies_as_smartcore_does() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut draw = || -> (Vec<Vec<f32>>, Vec<u32>) {
            let example = |_| {
                let class = rng.random_range(0..25);
                let blur = |centre| (f64::from(centre) + 0.25 * gaussian(&mut rng)) as f32;
                ([class % 5, class / 5].map(blur).to_vec(), class)
            };
            (0..2000).map(example).unzip()
        };
        let ((rows, classes), (unseen, _)) = (draw(), draw());
        let ours = grow(&rows, &classes);
        assert!((rows.iter().zip(&classes)).all(|(row, &class)| ours.classify(row) == class));

        let matrix = |rows| DenseMatrix::from_2d_vec(rows).unwrap();
        let theirs = DecisionTreeClassifier::fit(&matrix(&rows), &classes, Default::default());
        let theirs: Vec<u32> = theirs.unwrap().predict(&matrix(&unseen)).unwrap();
        let same = (unseen.iter().zip(theirs)).filter(|(row, class)| ours.classify(row) == *class);
        assert!(same.count() > 1900);
    }

    #[test]
    fn examples_that_cannot_be_told_apart_give_their_commonest_class() {
        let tree = grow(&vec![vec![1.0, 1.0]; 4], &[7, 3, 3, 9]);
        assert_eq!(tree.classify(&[0.0, 5.0]), 3);
    }
}
