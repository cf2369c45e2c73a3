"""CANN-Bench scores (`scoring`), baseline files (`collect`) and GPU against NPU (`reference`)."""
