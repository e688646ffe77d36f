"""Find Java, and fetch Apache Kafka's jars with Maven into the user's cache folder."""

import logging
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import platformdirs

from itemstream.errors import ItemstreamError

logger = logging.getLogger(__name__)

KAFKA_VERSION = "4.3.2"
MIN_JAVA_VERSION = 17
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>itemstream</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.logging.log4j</groupId><artifactId>log4j-slf4j-impl</artifactId>
      <version>2.25.5</version>
    </dependency>
  </dependencies>
</project>
"""


class NoBrokerError(ItemstreamError):
    """A trial broker cannot be started on this machine."""


class NoJavaError(NoBrokerError):
    """Java or Kafka's jars are missing."""


def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java")
    remedy = (
        f"Install Java {MIN_JAVA_VERSION} or later (on Debian, default-jre-headless), "
        "or point JAVA_HOME at it."
    )
    if not java:
        raise NoJavaError(f"Kafka runs on Java, and none was found. {remedy}")
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "((\d+)[^"]*)"', said)
    if not version or int(version[2]) < MIN_JAVA_VERSION:
        found = f"is version {version[1]}" if version else "does not run"
        raise NoJavaError(f"Kafka {KAFKA_VERSION} cannot use {java}, which {found}. {remedy}")
    return str(Path(java).absolute())


def kafka_jars() -> Path:
    """Give the folder of jars. It appears whole or not at all, however many processes ask."""
    jars = platformdirs.user_cache_path("itemstream") / f"kafka-{KAFKA_VERSION}"
    if jars.is_dir():
        return jars
    maven = shutil.which("mvn")
    if not maven:
        raise NoJavaError(
            "Kafka's jars are fetched once with Maven, and mvn was not found. "
            "Install it (on Debian, maven)."
        )
    logger.info("Fetching Apache Kafka %s with Maven, once, into %s", KAFKA_VERSION, jars)
    try:
        jars.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="fetching-", dir=jars.parent) as scratch:
            _fetch(maven, Path(scratch)).rename(jars)
    except OSError as error:
        if not jars.is_dir():  # Otherwise another process was quicker.
            raise NoJavaError(
                f"Cannot keep Kafka's jars in {jars.parent} ({error.strerror}). "
                "Point XDG_CACHE_HOME at a folder that can be written."
            ) from None
    return jars


def _fetch(maven: str, folder: Path) -> Path:
    (folder / "pom.xml").write_text(_POM)
    options = ["-DoutputDirectory=jars", "-DincludeScope=runtime"]
    done = subprocess.run(
        [maven, "--quiet", "--batch-mode", _COPY_DEPENDENCIES, *options],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        reason = re.search(r"\[ERROR\] *(.+)", done.stdout)
        raise NoJavaError(
            f"Maven could not fetch Kafka {KAFKA_VERSION}. Check the network, and any proxy or "
            f"mirror in ~/.m2/settings.xml. It said: {reason[1] if reason else done.stdout:.500}"
        )
    return folder / "jars"
