mod error;
mod model;

fn main() {}
