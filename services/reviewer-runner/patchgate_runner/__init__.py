"""The reviewer: checkout, sandbox, checks, agent, proofs and verdict."""
