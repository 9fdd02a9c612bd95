"""Every decision of the policy service: state, a message and the time in; new state and messages out."""
