//! A binary decision tree and its traversal.

use nalgebra::DMatrix;

/// The number of rows that traverse a tree together, which hides the latency of each comparison.
const INTERLEAVED_ROWS: usize = 8;

/// A split or a leaf. A leaf is its own child, so that traversal needs no branch.
#[derive(Clone, Copy, Debug)]
pub(super) struct TreeNode {
    /// Rows with a greater value go right.
    pub(super) threshold: f64,
    pub(super) feature: u32,
    /// The index of the left child. The right child has the next index.
    pub(super) left: u32,
}

/// A binary tree whose root is node 0.
#[derive(Clone, Debug, Default)]
pub(super) struct DecisionTree {
    pub(super) nodes: Vec<TreeNode>,
}

impl TreeNode {
    /// Returns the index of the child for `row`.
    #[inline]
    pub(super) fn select_child(&self, features: &DMatrix<f64>, row: usize) -> usize {
        // A leaf refers to feature 0, even if `features` has no columns.
        let value = features.as_slice().get(self.feature as usize * features.nrows() + row);
        self.left as usize + usize::from(value.is_some_and(|&value| value > self.threshold))
    }
}

impl DecisionTree {
    /// Adds a leaf, and returns its index.
    #[inline]
    pub(super) fn add_leaf(&mut self) -> usize {
        let index = self.nodes.len();
        self.nodes.push(TreeNode { threshold: f64::INFINITY, feature: 0, left: index as u32 });
        index
    }

    /// Converts `leaf` to a split with two new leaves, and returns the index of the left one.
    #[inline]
    pub(super) fn split_leaf(&mut self, leaf: usize, feature: usize, threshold: f64) -> usize {
        let left = self.add_leaf();
        self.add_leaf();
        self.nodes[leaf] = TreeNode { threshold, feature: feature as u32, left: left as u32 };
        left
    }

    pub(super) fn is_leaf(&self, node: usize) -> bool {
        self.nodes[node].left as usize == node
    }

    /// Calls `visit` with each of `rows` and the leaf that it reaches.
    pub(super) fn visit_leaves(
        &self,
        features: &DMatrix<f64>,
        rows: &[usize],
        mut visit: impl FnMut(usize, usize),
    ) {
        let (groups, rest) = rows.as_chunks::<INTERLEAVED_ROWS>();
        for group in groups {
            group
                .iter()
                .zip(self.find_leaves(features, group))
                .for_each(|(&row, leaf)| visit(row, leaf));
        }
        rest.iter().for_each(|&row| visit(row, self.find_leaves(features, &[row])[0]));
    }

    fn find_leaves<const N: usize>(
        &self,
        features: &DMatrix<f64>,
        rows: &[usize; N],
    ) -> [usize; N] {
        let mut nodes = [0; N];
        loop {
            let mut changed_bits = 0;
            for (node, &row) in nodes.iter_mut().zip(rows) {
                let child = self.nodes[*node].select_child(features, row);
                changed_bits |= child ^ *node;
                *node = child;
            }
            if changed_bits == 0 {
                return nodes;
            }
        }
    }
}
