// What has been typed or attached but not sent, kept in the browser through a reload.

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("gsv");
opening.onupgradeneeded = () => opening.result.createObjectStore("attachments");
const database = settled(opening);
const store = async () => (await database).transaction("attachments", "readwrite").objectStore("attachments");

export const keptText = (key) => localStorage.getItem(key) ?? "";
export const keepText = (key, text) => (text ? localStorage.setItem(key, text) : localStorage.removeItem(key));
export const keptFiles = async (key) => (await settled((await store()).get(key))) ?? [];
export const keepFiles = async (key, files) => settled((await store()).put(files, key));

export async function forgetAll() {
  localStorage.clear();
  await settled((await store()).clear());
}
