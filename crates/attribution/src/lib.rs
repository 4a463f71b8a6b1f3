//! Claims, evidence selection and the verifier that decides what evidence pays for.
