"""What people type and bring: values, the site file, reservation, usage and SLA files, and GLUE."""
