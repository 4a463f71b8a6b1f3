//! Audit gates, their shadows and the exact theory behind them.
