"""How other hosts are reached: proxies, certificates, and which addresses are public."""

KEEP_ALIVE_SEC = 60  # longer than most tools run, shorter than a NAT remembers
