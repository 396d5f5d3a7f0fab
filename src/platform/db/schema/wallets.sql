-- A wallet outlives its agent: its key may still guard funds.
CREATE TABLE wallets (
    id TEXT PRIMARY KEY,
    agent_id TEXT NOT NULL,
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
    idempotency_key TEXT,
    status TEXT NOT NULL,
    -- Set while the transfer counts against a spending limit.
    charged_at BIGINT,
    -- These two are set from the signing until the chain has mined it, or another in its place.
    nonce BIGINT,
    signed BYTEA,
    details TEXT NOT NULL,
    UNIQUE (wallet_id, idempotency_key)
);
CREATE INDEX transfers_by_wallet ON transfers (wallet_id, id);
CREATE INDEX transfers_by_status ON transfers (wallet_id, status, id);
CREATE INDEX transfers_by_charge ON transfers (wallet_id, charged_at);
CREATE INDEX transfers_by_nonce ON transfers (wallet_id, nonce);
CREATE INDEX transfers_unsent ON transfers (wallet_id) WHERE status = 'signed';
