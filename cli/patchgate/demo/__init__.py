"""The whole system against mock GitHub. No model takes part: every finding comes from running code."""
