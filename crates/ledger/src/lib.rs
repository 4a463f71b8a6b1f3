//! Beliefs, receipts and the paid/free split, behind one store trait.
