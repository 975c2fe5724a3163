//! Scripts, their journal, and rehearsals.
