"""What people read: records, rules, changes and tables."""
