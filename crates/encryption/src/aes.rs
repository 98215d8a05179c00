//! AES-GCM, laid out as a random nonce, the ciphertext and its tag.

use aes_gcm::aead::consts::U12;
use aes_gcm::aead::{AeadInOut, KeyInit};
use ring::aead::{AES_128_GCM, AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

use crate::{Error, Result};

const TAG_LEN: usize = 16;

type Aes192Gcm = aes_gcm::AesGcm<aes_gcm::aes::Aes192, U12>;

pub enum Key {
    Common(Box<LessSafeKey>),
    /// `ring` has no keys of 192 bits.
    Middle(Box<Aes192Gcm>),
}

pub fn random(length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::new("the system gives no random numbers"))?;
    Ok(bytes)
}

impl Key {
    pub fn new(bytes: &[u8]) -> Result<Key> {
        let common = |algorithm| Some(Key::Common(LessSafeKey::new(UnboundKey::new(algorithm, bytes).ok()?).into()));
        let key = match bytes.len() {
            16 => common(&AES_128_GCM),
            24 => Aes192Gcm::new_from_slice(bytes).ok().map(|key| Key::Middle(key.into())),
            _ => common(&AES_256_GCM),
        };
        key.ok_or_else(|| {
            Error::Failed(format!("AES-GCM needs a key of 16, 24 or 32 bytes, and this one has {}", bytes.len()))
        })
    }

    pub fn seal(&self, plain: &[u8], aad: &[u8]) -> Result<Vec<u8>> {
        let mut sealed = random(NONCE_LEN)?;
        let nonce: [u8; NONCE_LEN] = std::array::from_fn(|index| sealed[index]);
        sealed.reserve_exact(plain.len() + TAG_LEN);
        sealed.extend_from_slice(plain);
        let data = &mut sealed[NONCE_LEN..];
        let tag = match self {
            Key::Common(key) => {
                let tag = key.seal_in_place_separate_tag(Nonce::assume_unique_for_key(nonce), Aad::from(aad), data);
                tag.ok().map(|tag| tag.as_ref().to_vec())
            }
            Key::Middle(key) => {
                key.encrypt_inout_detached(&nonce.into(), aad, data.into()).ok().map(|tag| tag.to_vec())
            }
        };
        sealed.extend(tag.ok_or_else(|| Error::new("there is too much data for AES-GCM"))?);
        Ok(sealed)
    }

    pub fn open(&self, sealed: &[u8], aad: &[u8]) -> Result<Vec<u8>> {
        let plain = sealed.split_first_chunk::<NONCE_LEN>().and_then(|(&nonce, rest)| {
            let (data, &tag) = rest.split_last_chunk::<TAG_LEN>()?;
            let mut data = data.to_vec();
            let authentic = match self {
                Key::Common(key) => {
                    let nonce = Nonce::assume_unique_for_key(nonce);
                    key.open_in_place_separate_tag(nonce, Aad::from(aad), tag.into(), &mut data, 0..).is_ok()
                }
                Key::Middle(key) => {
                    key.decrypt_inout_detached(&nonce.into(), aad, data.as_mut_slice().into(), &tag.into()).is_ok()
                }
            };
            authentic.then_some(data)
        });
        plain.ok_or_else(|| Error::new("decryption failed, so the key is wrong or the data has been altered"))
    }
}
