"""QueryResourceProperties: XPath 1.0 from callers, evaluated at a bounded cost."""
