mod block;
mod model;
mod plan;
mod schedule;
mod simulation;
mod tables;
