-- A wallet outlives its agent: its key may still guard funds.
CREATE TABLE wallets (
    id TEXT PRIMARY KEY,
    agent_id TEXT NOT NULL,
    -- Counts only once the agent is gone.
    owner TEXT NOT NULL,
    active BIGINT NOT NULL,
    details TEXT NOT NULL,
    private_key BYTEA
);
CREATE INDEX wallets_by_agent ON wallets (agent_id, id);

CREATE TABLE spending_limits (
    wallet_id TEXT NOT NULL REFERENCES wallets (id),
    token TEXT NOT NULL,
    details TEXT NOT NULL,
    PRIMARY KEY (wallet_id, token)
);

CREATE TABLE transfers (
    id TEXT PRIMARY KEY,
    wallet_id TEXT NOT NULL REFERENCES wallets (id),
    -- A digest of the agent's id and the caller's key.
    idempotency_key BYTEA UNIQUE,
    status TEXT NOT NULL,
    token TEXT NOT NULL,
    -- Set if the transfer counts against a spending limit.
    charged_at BIGINT,
    -- Set from the signing until the chain has mined or refused it.
    nonce BIGINT,
    details TEXT NOT NULL,
    UNIQUE (wallet_id, nonce)
);
CREATE INDEX transfers_by_wallet ON transfers (wallet_id, id);
CREATE INDEX transfers_by_status ON transfers (status, wallet_id, id);
CREATE INDEX transfers_by_charge ON transfers (wallet_id, token, charged_at);
