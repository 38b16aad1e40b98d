"""Train and export the networks of ``prior="auto"``. See docs/model-card.md."""
