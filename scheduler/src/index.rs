//! Typed indices, and vectors that take only their own kind.

use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::{Deref, DerefMut, Index, IndexMut};

pub(crate) trait Id: Copy + 'static {
    fn at(position: usize) -> Self;
    fn position(self) -> usize;
}

macro_rules! ids {
    ($($name:ident),*) => {$(
        /// Counts from 1 inside, so that an `Option` of it is no larger.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(NonZeroU32);

        impl Id for $name {
            #[inline]
            fn at(position: usize) -> Self {
                Self(NonZeroU32::MIN.saturating_add(position as u32))
            }

            #[inline]
            fn position(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    )*};
}

ids!(
    ValueId, OpId, SlotId, TemplateId, ProblemId, GateId, WordId, ColumnId
);

#[derive(Debug)]
pub(crate) struct IdVec<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> IdVec<I, T> {
    pub fn filled(length: usize, value: T) -> Self
    where
        T: Clone,
    {
        Self(vec![value; length], PhantomData)
    }

    /// Replaces the contents, and keeps the buffer.
    pub fn refill(&mut self, items: impl Iterator<Item = T>) {
        self.0.clear();
        self.0.extend(items);
    }

    pub fn next_id(&self) -> I {
        I::at(self.0.len())
    }

    pub fn push(&mut self, item: T) -> I {
        let id = self.next_id();
        self.0.push(item);
        id
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> {
        (0..self.0.len()).map(I::at)
    }

    pub fn entries(&self) -> impl Iterator<Item = (I, &T)> {
        self.ids().zip(&self.0)
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = (I, &mut T)> {
        self.ids().zip(&mut self.0)
    }
}

impl<I, T> Default for IdVec<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I, T: Clone> Clone for IdVec<I, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }

    fn clone_from(&mut self, source: &Self) {
        self.0.clone_from(&source.0);
    }
}

impl<I, T> FromIterator<T> for IdVec<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Self(Vec::from_iter(items), PhantomData)
    }
}

impl<I, T> Deref for IdVec<I, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<I, T> DerefMut for IdVec<I, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<I: Id, T> Index<I> for IdVec<I, T> {
    type Output = T;
    #[inline]
    fn index(&self, id: I) -> &T {
        &self.0[id.position()]
    }
}

impl<I: Id, T> IndexMut<I> for IdVec<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.position()]
    }
}
