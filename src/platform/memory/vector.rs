//! Directions in a model's space.

/// Of length one, so that a dot product is a cosine.
pub struct Vector(Vec<f32>);

impl Vector {
    /// `None` for numbers that point nowhere.
    pub fn new(mut parts: Vec<f32>) -> Option<Self> {
        let length = parts.iter().map(|part| part * part).sum::<f32>().sqrt();
        parts.iter_mut().for_each(|part| *part /= length);
        length.is_normal().then_some(Self(parts))
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let parts = bytes.as_chunks().0.iter();
        Self(parts.map(|part| f32::from_le_bytes(*part)).collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|part| part.to_le_bytes()).collect()
    }

    /// `None` if the two are from different spaces.
    pub fn cosine(&self, other: &Self) -> Option<f32> {
        let products = self.0.iter().zip(&other.0).map(|(a, b)| a * b);
        (self.0.len() == other.0.len()).then(|| products.sum())
    }

    /// The direction that lies this share of the way to `other`.
    pub fn toward(&self, other: &Self, share: f32) -> Option<Self> {
        let parts = self.0.iter().zip(&other.0);
        Self::new(parts.map(|(from, to)| from + (to - from) * share).collect())
    }

    pub fn sketch(&self) -> Sketch {
        let largest = self.0.iter().fold(0.0, |most, part| part.abs().max(most));
        let step = largest / f32::from(i8::MAX);
        let steps = self.0.iter().map(|part| (part / step).round() as i8);
        Sketch {
            steps: steps.collect(),
            step,
        }
    }
}

/// A vector in a quarter of the space.
pub struct Sketch {
    steps: Box<[i8]>,
    step: f32,
}

impl Sketch {
    /// Within about 0.002 of [`Vector::cosine`].
    pub fn cosine(&self, other: &Self) -> Option<f32> {
        let pairs = self.steps.iter().zip(&other.steps);
        let products = pairs.map(|(a, b)| i32::from(*a) * i32::from(*b));
        (self.steps.len() == other.steps.len())
            .then(|| products.sum::<i32>() as f32 * self.step * other.step)
    }

    pub fn bytes(&self) -> usize {
        self.steps.len()
    }
}
