"""The API's check, applied to requests that were really sent. Nothing here reads source code.

request -> prompt -> ledger -> check (with shape and diagnosis) -> breaks

A capture is read by `capture`, completed by `origins` and checked by `trace`.
"""
