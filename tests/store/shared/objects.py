"""Works on the test server's objects without tracepipe: objects.py VERB BUCKET/KEY [ARGUMENT]."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

sys.modules["numpy"] = None  # Only to start sooner.

from pyarrow import fs  # noqa: E402

s3 = fs.S3FileSystem(
    access_key=os.environ["AWS_ACCESS_KEY_ID"],
    secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
    region=os.environ["AWS_REGION"],
    endpoint_override=os.environ["AWS_ENDPOINT_URL"],
    allow_delayed_open=True,
    allow_bucket_creation=True,
    retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
)


def put(key, text):
    with s3.open_output_stream(key) as stream:
        stream.write(text.encode())


def ready(bucket):
    """SeaweedFS takes one write, then holds the next until it has run for 15 s."""
    for _ in range(600):
        try:
            s3.create_dir(bucket)
            put(f"{bucket}/ready", "once")
            return put(f"{bucket}/ready", "twice")
        except OSError:
            time.sleep(0.1)
    sys.exit("the S3 server did not start")


def keys(prefix):
    found = s3.get_file_info(fs.FileSelector(prefix, recursive=True, allow_not_found=True))
    return sorted(info.path for info in found if info.is_file)


def grep(prefix, text):
    return [key for key in keys(prefix) if text.encode() in s3.open_input_file(key).read()]


def multiply(key, count):
    """Copies a manifest under other run ids, and fills the first page of its folder's listing with other files."""
    folder, _, name = key.rpartition("/")
    text = s3.open_input_file(key).read().decode()
    ids = [f"{number:016x}" for number in range(int(count))]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda new: put(f"{folder}/{new}.json", text.replace(name[:16], new)), ids))
        list(pool.map(lambda number: put(f"{folder}/.{number}", ""), range(1000)))


verbs = {"ready": ready, "put": put, "keys": keys, "grep": grep, "multiply": multiply, "rm": s3.delete_file}
print(*verbs[sys.argv[1]](*sys.argv[2:]) or (), sep="\n", end="")
