import { translations } from '../../platform/languages.ts';

export const wordsIn = translations({
  en: {
    menu: 'Your files',
    heading: (used: string, quota: string): string =>
      `Files, newest first. They take ${used} of ${quota}. Add words to search: /files school`,
    found: 'The best matches:',
    none: 'No files found. Send me one, and I will keep it.',
    remove: (number: number): string => `Delete ${number}`,
    confirm: (name: string): string => `Delete ${name} for good?`,
    yes: 'Delete',
    removed: 'Deleted.',
  },
  vi: {
    menu: 'Các tệp của bạn',
    heading: (used, quota) =>
      `Các tệp, mới nhất trước. Đã dùng ${used} trên ${quota}. Thêm từ khoá để tìm: /files học phí`,
    found: 'Kết quả phù hợp nhất:',
    none: 'Không tìm thấy tệp nào. Bạn gửi tệp nào, tôi sẽ giữ tệp đó.',
    remove: (number) => `Xoá ${number}`,
    confirm: (name) => `Xoá hẳn ${name}?`,
    yes: 'Xoá',
    removed: 'Đã xoá.',
  },
});
