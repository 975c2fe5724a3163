//! One module for each provider: verify, sign, describe, and its API client.
