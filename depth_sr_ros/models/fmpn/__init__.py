"""FMPN: progressive chains of SRCNNs, fused by a partial differential equation (Li et al., 2020)."""
