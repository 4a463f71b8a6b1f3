//! The paidup engine, its retrievers and a tower layer for model APIs.
