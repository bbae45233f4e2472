"""Settings put straight into a site, for tests and benchmarks."""


def apply_settings(site, settings):
    """Store the settings unchecked. A change of auctions needs `apply_pools` instead."""
    with site.writing() as records:
        if records.settings.get() != settings:
            records.audit.add(site.operator, "settings.apply", "site")
            records.settings.put(settings)
        records.commit()
