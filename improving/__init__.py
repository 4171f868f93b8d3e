"""From a judge that is half trusted to one with evidence: samples, tuning, rulings and cards."""
