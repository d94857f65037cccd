"""DuCos: depth super-resolution prompted by a foundation model (Yan et al., ICCV 2025)."""
