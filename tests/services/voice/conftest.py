import pytest
from services.voice.stand_in import VoiceService


@pytest.fixture
def service():
    service = VoiceService()
    yield service
    service.close()
