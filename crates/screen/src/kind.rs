//! The kinds of data that the screen finds.

/// A kind of personal data, or a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Email,
    Phone,
    Card,
    Iban,
    Ssn,
    Inn,
    Snils,
    Passport,
    Oms,
    BankAccount,
    Secret,
    /// Found by the field's name only.
    Name,
    /// Found by the field's name only.
    Address,
}

impl Kind {
    pub const ALL: [Self; 13] = [
        Self::Email,
        Self::Phone,
        Self::Card,
        Self::Iban,
        Self::Ssn,
        Self::Inn,
        Self::Snils,
        Self::Passport,
        Self::Oms,
        Self::BankAccount,
        Self::Secret,
        Self::Name,
        Self::Address,
    ];

    /// The name that policies and masks use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Email => "email",
            Self::Phone => "phone",
            Self::Card => "card",
            Self::Iban => "iban",
            Self::Ssn => "ssn",
            Self::Inn => "inn",
            Self::Snils => "snils",
            Self::Passport => "passport",
            Self::Oms => "oms",
            Self::BankAccount => "bank_account",
            Self::Secret => "secret",
            Self::Name => "name",
            Self::Address => "address",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The kind whose mask `text` is.
    pub(crate) fn from_mask(text: &str) -> Option<Self> {
        Self::from_name(text.strip_prefix('[')?.strip_suffix(']')?)
    }

    pub(crate) fn push_mask(self, out: &mut String) {
        out.extend(["[", self.name(), "]"]);
    }
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kinds(u16);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << Kind::ALL.len()) - 1);

    #[must_use]
    pub fn with(self, kind: Kind) -> Self {
        Self(self.0 | 1 << kind as u16)
    }

    pub fn contains(self, kind: Kind) -> bool {
        self.with(kind) == self
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn iter(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(move |kind| self.contains(*kind))
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        kinds.into_iter().fold(Self::NONE, Self::with)
    }
}
