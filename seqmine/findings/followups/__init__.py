"""Follow-ups: after first having one item, customers take up another more than equally active customers do."""
