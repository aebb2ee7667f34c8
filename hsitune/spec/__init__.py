"""From YAML to a typed, validated plan."""
